# The recipe of the bundled `paper` policy: foot positions through inverse kinematics, with the PPO
# settings and command ranges of the paper's Table 2. docs/training.md lists the departures.
seed: 2
policy: {actions: feet, action_scale: 0.06}
commands: {vx: [0.0, 0.8], vy: [0.0, 0.0], wz: [-0.8, 0.8]}
expert: default
distil: {iterations: 40, substeps: 3, minibatch: 512, epochs: 8}
refine:
  - iterations: 160
    gamma: 0.99
    gae_lambda: 0.95
    learning_rate: 3.0e-4
    target_kl: null
    clip: 0.2
    entropy: 0.01
    value_loss: 0.5
    minibatch: 4096
    epochs: 5
    noise: 0.2
    critic_first: 40
    randomisation: {rolling_share: 0.4, rolling: [0.01, 0.025]}
    rewards: {orient: -12, posture: -2.0, smooth: -0.35, drift: 2.0}
