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
