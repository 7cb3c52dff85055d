title: Velocity tracking, adaptive beside the paper's method
description: Every controller is fed by the estimator and followed by the command envelope.
policies: [default]
seeds: 20
first_seed: 3000 # the supervisors were developed on seeds under 3000
duration: 8 # s, of which the first 2 are not scored

conditions:
  rough 0.5 m/s: { command: [0.5, 0, 0], sim: { terrain: rough } }
  rough 0.3 m/s 5 kg: { command: [0.3, 0, 0], sim: { terrain: rough, payload: 5 } }
  flat 0.7 m/s 2 kg: { command: [0.7, 0, 0], sim: { terrain: flat, payload: 2 } }
  slope 0.5 m/s: { command: [0.5, 0, 0], sim: { terrain: slope } }
  changing commands:
    script:
      - { duration: 2.5, vx: 0.4 }
      - { duration: 1.5, vx: 0.7, wz: 0.4 }
      - { duration: 1.5, vx: 0.3, vy: 0.2 }
      - { duration: 1.5, vx: 0.6, wz: -0.5 }
      - { duration: 1.5, vx: -0.3 }
      - { duration: 1.5, vx: 0.4, vy: -0.2 }

variants:
  policy: { controller: policy }
  gp-mpc: { controller: gp-mpc }
  integral: { controller: integral }
  adaptive: { controller: adaptive }
baselines: [policy, gp-mpc, integral]

metrics:
  - vx_rmse_stride
  - vx_rmse
  - vx_ripple
  - vx_mean_error
  - vy_rmse_stride
  - wz_rmse_stride
  - roll_rmse
  - pitch_rmse
  - command_smoothness
  - estimate_vx_rmse
  - estimate_vx_mean_error
