# MuJoCo Playground's joystick task, which ports to the Go2 start from.
# Each port has its own model, so `joints` and `default_pose` are left open.
period: 0.02
kp: 35
kd: 0.5
commands: {vx: 1.5, vy: 0.8, wz: 1.2}
action_scale: 0.5
observations:
  - {term: base_lin_vel, params: {at: imu}}
  - base_ang_vel
  - projected_gravity
  - joint_pos_rel
  - joint_vel
  - last_action  # as Playground deploys it. Its training sees the action before that.
  - command
