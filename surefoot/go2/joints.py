"""Joint names, limits and poses, in the robot's motor order (index = 3 * leg + joint)."""

import numpy as np

LEGS = ("FR", "FL", "RR", "RL")
JOINT_NAMES = tuple(f"{leg}_{part}_joint" for leg in LEGS for part in ("hip", "thigh", "calf"))
SHORT_NAMES = tuple(name.removesuffix("_joint") for name in JOINT_NAMES)  # such as FR_hip

# rad, from Unitree's URDF. The thigh range differs between front and rear.
LOWER = np.array([-1.0472, -1.5708, -2.7227] * 2 + [-1.0472, -0.5236, -2.7227] * 2)
UPPER = np.array([1.0472, 3.4907, -0.83776] * 2 + [1.0472, 4.5379, -0.83776] * 2)
# N m. Real robots report the calf's torque in steps 23/12 of the hip's: it is that motor, geared.
MAX_TORQUE = np.tile([23.7, 23.7, 45.43], 4)
MAX_SPEED = np.tile([30.1, 30.1, 20.07], 4)  # rad/s

# rad. Folded has the feet under the hips; resting has the trunk on the ground, hips splayed.
FOLDED_POSE = np.tile([0.0, 1.36, -2.65], 4)
RESTING_POSE = FOLDED_POSE + np.kron([-0.35, 0.35, -0.5, 0.5], [1.0, 0.0, 0.0])
STANDING_POSE = np.tile([0.0, 0.8, -1.5], 4)
