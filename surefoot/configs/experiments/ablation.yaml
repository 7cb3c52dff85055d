title: What each part of the adaptive supervisor earns
description: The conditions of `tracking`, with one part left out at a time.
policies: [default]
seeds: 20
first_seed: 3000
duration: 8 # s, of which the first 2 are not scored
controller: adaptive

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
  whole: {}
  no gait forecast: { supervisor: { without: [gait] } }
  no steady error: { supervisor: { without: [steady] } }
  no drift cost: { supervisor: { without: [drift] } }

metrics: [vx_rmse_stride, vx_rmse, vx_mean_error, vy_rmse_stride, wz_rmse_stride, pitch_rmse]
