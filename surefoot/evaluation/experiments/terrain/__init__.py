"""The paper's terrain-conditioned GP-MPC on a rigid body (its section 4)."""
