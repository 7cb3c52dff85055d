# The recipe of the bundled `default` policy. Values that are left out are those of
# surefoot/training/config.py; surefoot/policies/default.json has them all.
seed: 1
teacher: {iterations: 477, substeps: 3, noise: 0.45}
distil: {iterations: 30, substeps: 3, minibatch: 512, epochs: 8}
refine:
  - {iterations: 48, substeps: 3, learning_rate: 3.0e-4, target_kl: 0.02, noise: 0.27, epochs: 3, critic_first: 2}
  - iterations: 201
    substeps: 3
    learning_rate: 1.5e-4
    target_kl: 0.025
    noise: 0.26
    epochs: 3
    entropy: 0.003
    critic_first: 2
    randomisation: &wider {rolling: 0.014, foot_softness: [0.008, 0.02]}
    rewards: &polish {height: -90, prance: -0.8, stomp: -0.3, veer: -1.5, drift: 1.5, yaw_track: 0.8}
  - iterations: 5000
    optimizer: muon
    substeps: 3
    learning_rate: 3.0e-4
    target_kl: 0.025
    noise: 0.26
    epochs: 3
    entropy: 0.003
    randomisation: *wider
    rewards: *polish
