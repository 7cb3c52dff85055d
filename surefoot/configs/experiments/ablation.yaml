title: What each part of the adaptive supervisor earns
description: The field robots of `tracking`, with one part left out at a time.
policies: [default]
seeds: 20
first_seed: 3000
command: [0.45, 0, 0]
duration: 8 # s, of which the first 2 are not scored
controller: adaptive
sim: { variation: field }

conditions:
  field flat: {}
  field rough: { sim: { terrain: rough } }

variants:
  whole: {}
  no gait forecast: { supervisor: { without: [gait] } }
  no steady error: { supervisor: { without: [steady] } }
  no drift cost: { supervisor: { without: [drift] } }

metrics: [vx_rmse_stride, vx_rmse, vy_rmse, wz_rmse, pitch_rmse, heading_drift, sideways_drift]
