# Every stage in a few seconds, to check an installation. The result does not walk.
robots: 16
horizon: 8
policy: {history: 2, layers: [32]}
teacher: {iterations: 3, minibatch: 64}
distil: {iterations: 3, minibatch: 64}
refine:
  - {iterations: 3, minibatch: 64, critic_first: 1}
