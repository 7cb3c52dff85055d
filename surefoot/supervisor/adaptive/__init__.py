"""The adaptive supervisor: an offset-free MPC on three axes, under a GP of the gait."""
