"""The terrain descriptor, and the paper's terrain-conditioned GP-MPC (its section 4)."""
