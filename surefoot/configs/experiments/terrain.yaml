title: Terrain-conditioned GP-MPC
description: >-
  Section 4 of the paper on its rigid body, then its terrain descriptor in the online supervisor of
  a walking robot.
report: terrain # adds section 4; the rest of this file is the walking robot
policies: [default]
seeds: 20
command: [0.5, 0, 0]
duration: 10
controller: gp-mpc

conditions:
  rough: { sim: { terrain: rough } }
  slope: { sim: { terrain: slope } }
  steps: { sim: { terrain: steps } }

variants:
  no descriptor: { supervisor: { terrain_input: none } }
  height map: { supervisor: { terrain_input: height-map } }
  footholds: { supervisor: { terrain_input: footholds } }

metrics: [vx_rmse, vx_rmse_stride, pitch_rmse, command_smoothness]
