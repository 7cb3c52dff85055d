# The recipe of the bundled `catcher`: a copy of `default`, whose episodes start in other policies'
# stumbles. Name yours with --provoker. It is meant for many cores: --workers 16.
seed: 3
robots: 4096
commands: {vx: [-0.3, 0.3], vy: [-0.2, 0.2], wz: [-0.4, 0.4]}
expert: default
provokers: [paper]
refine:
  - iterations: 171
    substeps: 3
    learning_rate: 3.0e-4
    minibatch: 24576
    target_kl: 0.04
    rate_adapts: iteration
    gamma: 0.985
    noise: 0.5
    entropy: 0.005
    critic_first: 10
    terrain: {flat: 5, rough: 2.5, slopes: 0.3, steps: 0.7, stairs: 2, obstacles: 0.3}
    riser: 0.15
    stumbling: {kick: 520, felled: 0.25, every: 2.5, provoked: 0.97, rehearsed: 130000}
    randomisation:
      mass: [0.9, 1.12]
      payload: 3
      friction: [0.45, 1.3]
      ice: 0.22
      gains: [0.88, 1.15]
      strength: [0.66, 1.08]
      joint_friction: [0.1, 2.0]
      joint_zero: 0.012
      latency: [0.002, 0.036]
      usual_latency: 0.02
      rolling_share: 0.2
    rewards:
      {alive: 5, fall: -20, tipping: -10, orient: -8, vel_track: 1.5, vel_close: 1, drift: 0.5,
       veer: -0.5, posture: -1, splay: -0.2, narrow: -8, smooth: -0.15, jerk: -0.07, height: -60,
       overspeed: -0.4, limits: -12, gait: 0.7, clearance: -0.6, still: -0.03}
