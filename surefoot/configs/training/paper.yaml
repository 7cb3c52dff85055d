# The recipe of the bundled `paper` policy: foot positions through inverse kinematics, with the PPO
# settings and command ranges of the paper's Table 2. docs/training.md lists the departures.
seed: 2
policy: {actions: feet, action_scale: 0.06}
commands: {vx: [0.0, 0.8], vy: [0.0, 0.0], wz: [-0.8, 0.8]}
expert: default
distil: {iterations: 40, substeps: 3, minibatch: 512, epochs: 8}
refine:
  - iterations: 30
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
    critic_first: 20
    randomisation: {rolling: 0.014, foot_softness: [0.008, 0.02]}
    rewards: {height: -90, prance: -0.8, stomp: -0.3, veer: -1.5, drift: 1.5, yaw_track: 0.8}
