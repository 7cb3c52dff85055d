# The recipe of the bundled `default` policy. Values that are left out are those of
# surefoot/training/config.py; surefoot/policies/default.json has them all.
seed: 1
teacher:
  iterations: 400
  substeps: 3
  noise: 0.45
  # A robot that cannot trot yet is paid more for trying, and not yet fined for clumsy steps.
  rewards: {gait: 2.0, clearance: -2.0, smooth: -0.16, jerk: -0.06, prance: -0.4, stomp: 0, veer: 0}
distil: {iterations: 30, substeps: 3, minibatch: 512, epochs: 8}
refine:
  - {iterations: 955, substeps: 3, learning_rate: 5.0e-4, critic_first: 4}
  # Finer physics, less noise and smaller steps, for a policy that will act without noise.
  - iterations: 400
    learning_rate: 2.0e-4
    target_kl: 0.012
    noise: 0.19
    entropy: 0.0015
    critic_first: 3
    randomisation: {rolling_share: 0.35}
    rewards: {orient: -12, posture: -2.0, smooth: -0.35, drift: 2.0, alive: 3.5}
  # Feet that resist rolling lose speed on rough ground. They are slow to simulate, so come last.
  - &rolling
    iterations: 200
    learning_rate: 2.0e-4
    target_kl: 0.009
    minibatch: 3072
    noise: 0.17
    entropy: 0.001
    critic_first: 3
    terrain: {flat: 0.7, rough: 5.5, slopes: 0.6, steps: 0.5, stairs: 2, obstacles: 0.5, gaps: 0.2}
    randomisation: {rolling_share: 0.8}
    rewards: {orient: -12, posture: -4.0, smooth: -0.35, drift: 3.0, alive: 3.5}
  - <<: *rolling
    iterations: 120
    randomisation: {rolling_share: 0.9, rolling: [0.01, 0.025]}
  # The bundled `paper` learned from the policy at this point, and the critic was then made anew.
  # Field robots, hard kicks, other policies' stumbles and high stairs. More noise, to explore them.
  - &sturdy
    iterations: 220
    substeps: 3
    learning_rate: 5.0e-4
    noise: 0.4
    entropy: 0.004
    critic_first: 20
    terrain: {flat: 2.5, rough: 3, slopes: 0.4, steps: 0.8, stairs: 3, obstacles: 0.3}
    riser: 0.18
    stumbling: {kick: 480, foreign: 0.35, starts: 0.4, slams: 0.2}
    randomisation: &field
      mass: [0.85, 1.15]
      payload: 5
      friction: [0.45, 1.3]
      ice: 0.2
      gains: [0.85, 1.2]
      strength: [0.65, 1.1]
      joint_friction: [0.1, 2.0]
      joint_zero: 0.012
      latency: [0, 0.038]
      usual_latency: 0.016
      rolling_share: 0.1
    rewards: &sturdy_rewards
      {orient: -10, posture: -1.5, smooth: -0.2, jerk: -0.07, drift: 2.0, alive: 3.5, splay: -0.3,
       vel_track: 2.0, fall: -6, narrow: -8, blocked: -25, overspeed: -0.3, tipping: -10}
  - &harder
    <<: *sturdy
    iterations: 98
    noise: 0.43
    critic_first: 0
    stumbling: {kick: 520, felled: 0.33, every: 1.6, foreign: 0.35, starts: 0.3, slams: 0.2}
  - &catching
    <<: *harder
    iterations: 385
    stumbling:
      {kick: 520, felled: 0.3, every: 2.2, foreign: 0.25, starts: 0.4, strangers: 0.7, slams: 0.2}
  # Less noise and fewer kicks, and more pay for tracking.
  - &tracking
    <<: *sturdy
    iterations: 129
    learning_rate: 3.0e-4
    target_kl: 0.018
    noise: 0.27
    entropy: 0.001
    critic_first: 4
    terrain: {flat: 2.5, rough: 4, slopes: 0.4, steps: 0.3, stairs: 3}
    stumbling:
      {kick: 500, felled: 0.25, every: 5, foreign: 0.15, starts: 0.2, strangers: 0.6, slams: 0.12}
    randomisation: {<<: *field, strength: [0.68, 1.1], payload: 4, rolling_share: 0.25}
    rewards: {<<: *sturdy_rewards, vel_close: 4.5, drift: 4.0, fall: -9, smooth: -0.3, jerk: -0.1}
  # From here it learns no more of strangers.
  - &walking
    <<: *tracking
    iterations: 219
    noise: 0.22
    target_kl: 0.015
    critic_first: 2
    terrain: {flat: 2, rough: 4.5, slopes: 0.4, steps: 0.2, stairs: 3}
    stumbling: {kick: 460, felled: 0.25, every: 10, starts: 0.1, slams: 0.12}
    randomisation: {<<: *field, strength: [0.68, 1.1], payload: 4, ice: 0.1, rolling_share: 0.35}
    rewards: {<<: *sturdy_rewards, vel_close: 6, drift: 5, fall: -12, smooth: -0.35, jerk: -0.1}
  - <<: *walking
    iterations: 75
    substeps: 4
    noise: 0.2
    target_kl: 0.013
    critic_first: 0
    terrain: {flat: 1.5, rough: 4.5, slopes: 0.3, stairs: 4}
    randomisation: {<<: *field, strength: [0.66, 1.08], payload: 4, ice: 0.1, rolling_share: 0.5}
