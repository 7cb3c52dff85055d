title: GP-MPC command supervision, beside the paper
description: Sections 3 and 5 of the paper, with true velocity and with the estimator.
report: paper
policies: [paper]
seeds: 20
duration: 10 # s, of which the first 2 are not scored. The paper gives neither figure.

# The method as published: its own command bounds, and nothing between it and the policy.
supervisor: { paper_bounds: true }
safety: { envelope: false }

conditions:
  # Tables 11 to 16. `--only rough` runs just these.
  S2 rough 0.3 m/s: { command: [0.3, 0, 0], sim: { terrain: rough } }
  S2 rough 0.5 m/s: { command: [0.5, 0, 0], sim: { terrain: rough } }
  S2 rough 0.7 m/s: { command: [0.7, 0, 0], sim: { terrain: rough } }
  S2 rough 0.5 m/s 2 kg: { command: [0.5, 0, 0], sim: { terrain: rough, payload: 2 } }
  S2 rough 0.5 m/s 5 kg: { command: [0.5, 0, 0], sim: { terrain: rough, payload: 5 } }
  # The paper prints no results for these.
  S1 flat 0.3 m/s: { command: [0.3, 0, 0], sim: { terrain: flat } }
  S1 flat 0.5 m/s: { command: [0.5, 0, 0], sim: { terrain: flat } }
  S1 flat 0.7 m/s: { command: [0.7, 0, 0], sim: { terrain: flat } }
  S3 slope 0.3 m/s: { command: [0.3, 0, 0], sim: { terrain: slope } }
  S3 slope 0.5 m/s: { command: [0.5, 0, 0], sim: { terrain: slope } }
  S3 slope 0.7 m/s: { command: [0.7, 0, 0], sim: { terrain: slope } }
  S4 steps 0.3 m/s: { command: [0.3, 0, 0], sim: { terrain: steps } }
  S4 steps 0.5 m/s: { command: [0.5, 0, 0], sim: { terrain: steps } }
  S4 steps 0.7 m/s: { command: [0.7, 0, 0], sim: { terrain: steps } }

factors:
  feedback:
    true velocity: { true_velocity: true }
    estimator: { true_velocity: false }

variants:
  policy: { controller: policy }
  mpc: { controller: mpc }
  gp-mpc: { controller: gp-mpc }
baselines: [policy, mpc]

metrics: [vx_rmse, roll_rmse, pitch_rmse, command_rmse, command_smoothness, vx_residual]
