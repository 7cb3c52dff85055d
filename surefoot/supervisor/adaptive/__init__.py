"""The adaptive supervisor: an MPC on a measured model of the policy, which GPs refine."""
