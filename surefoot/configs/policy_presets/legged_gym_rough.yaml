# legged_gym's stock task with measure_heights.
preset: legged_gym
scan: {x: [-0.8, 0.8], y: [-0.5, 0.5], step: 0.1, fastest: y}
observations:
  - base_lin_vel
  - base_ang_vel
  - projected_gravity
  - command
  - joint_pos_rel
  - joint_vel
  - last_action
  - {term: height_scan, offset: 0.5, clip: 1, scale: 5}
