# legged_gym's stock flat-ground task, with the Go2's values from unitree_rl_gym.
period: 0.02
joints: urdf  # as Isaac Gym lists them; the order of default_joint_angles means nothing
default_pose:
  .*L_hip_joint: 0.1
  .*R_hip_joint: -0.1
  F._thigh_joint: 0.8
  R._thigh_joint: 1.0
  calf: -1.5
kp: 20
kd: 0.5
commands: {vx: [-1, 1], vy: [-1, 1], wz: [-1, 1]}
action_scale: 0.25
action_clip: 100
activation: elu
observations:
  - {term: base_lin_vel, params: {at: com}, scale: 2.0, clip: 100, scale_first: true}
  - {term: base_ang_vel, scale: 0.25, clip: 100, scale_first: true}
  - {term: projected_gravity, clip: 100, scale_first: true}
  - {term: command, scale: [2.0, 2.0, 0.25], clip: 100, scale_first: true}
  - {term: joint_pos_rel, clip: 100, scale_first: true}
  - {term: joint_vel, scale: 0.05, clip: 100, scale_first: true}
  - {term: last_action, clip: 100, scale_first: true}
