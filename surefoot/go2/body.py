"""Dimensions of the Go2, in metres, in the base frame (x forward, y left, z up)."""

import numpy as np

SIDE = np.array([-1.0, 1.0, -1.0, 1.0])  # sign of y for each leg
END = np.array([1.0, 1.0, -1.0, -1.0])  # sign of x for each leg
HIP_POSITIONS = np.column_stack([0.1934 * END, 0.0465 * SIDE, np.zeros(4)])
HIP_LENGTH = 0.0955  # sideways, from the hip axis to the plane of the leg
THIGH_LENGTH = 0.213
CALF_LENGTH = 0.213  # from the knee to the centre of the foot
FOOT_RADIUS = 0.022
IMU_POSITION = np.array([-0.02557, 0.0, 0.04232])  # mounted unrotated

MASS = 15.206  # kg, without payload
GRAVITY = 9.81  # m/s^2
