# Genesis's stock Go2 task, examples/locomotion/go2_train.py.
period: 0.02
joints: sdk
default_pose: {hip: 0.0, F._thigh_joint: 0.8, R._thigh_joint: 1.0, calf: -1.5}
kp: 20
kd: 0.5
commands: {vx: [0, 0.5], vy: 0, wz: 0}
action_scale: 0.25
action_clip: 100
activation: elu
observations:
  - {term: base_ang_vel, scale: 0.25}
  - projected_gravity
  - {term: command, scale: [2.0, 2.0, 0.25]}
  - joint_pos_rel
  - {term: joint_vel, scale: 0.05}
  - last_action
notes:
  - >-
    These are Genesis's stock values; a run's cfgs.pkl is never opened. The stock task trains at
    0.5 m/s alone, and a policy from it may not stop when told to.
