title: Velocity tracking, adaptive beside the bare policy and the paper's method
description: Every controller is fed by the estimator and followed by the command envelope.
policies: [default]
seeds: 20
first_seed: 5000 # the supervisors were developed on lower seeds
command: [0.45, 0, 0] # within every policy's range, with room to correct
duration: 8 # s, of which the first 2 are not scored

conditions:
  field flat: { sim: { variation: field } }
  field rough: { sim: { variation: field, terrain: rough } }
  field 10 m: { sim: { variation: field }, duration: 22.5 }
  field turning on the spot: { sim: { variation: field }, command: [0, 0, 0.5] }
  field changing commands:
    sim: { variation: field }
    script:
      - { duration: 2.5, vx: 0.3 }
      - { duration: 1.5, vx: 0.5, wz: 0.4 }
      - { duration: 1.5, vx: 0.3, vy: 0.2 }
      - { duration: 1.5, vx: 0.45, wz: -0.5 }
      - { duration: 1.5, vx: -0.3 }
      - { duration: 1.5, vx: 0.4, vy: -0.2 }
  delay 4 ms: { sim: { actuator: { delay: 0.004 } } }
  delay 12 ms: { sim: { actuator: { delay: 0.012 } } }
  delay 20 ms: { sim: { actuator: { delay: 0.020 } } }
  delay 28 ms: { sim: { actuator: { delay: 0.028 } } }

variants:
  policy: { controller: policy }
  gp-mpc: { controller: gp-mpc }
  integral: { controller: integral }
  adaptive: { controller: adaptive }
baselines: [policy, gp-mpc, integral]

metrics:
  - vx_rmse_stride
  - vx_rmse
  - vy_rmse
  - wz_rmse
  - roll_rmse
  - pitch_rmse
  - heading_drift
  - sideways_drift
  - command_smoothness
  - estimate_vx_rmse
  - estimate_vx_mean_error
