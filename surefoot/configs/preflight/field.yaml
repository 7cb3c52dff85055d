# What a trial outdoors needs. default.yaml explains each limit.
format_version: 1

limits:
  period: [0.008, 0.03]
  kp: [15, 100]
  speed: {along: [0.7, 1.2], sideways: [0.6, 1.2], turning: [0.7, 1.2], on_the_spot: [0.6, 1.2]}
  drift: 0.1
  veer: 0.2
  creep: 0.05
  sag: 0.2
  lean: 0.15
  tilt: 0.25
  torque: 0.4
  saturation: 0.01
  joint_stops: 0.01
  chatter: 1.2
  outliers: 0.05
  bypassed: 0.02
  progress: 0.5

walk_seconds: 10

conditions:
  rough ground: {terrain: rough, seeds: 3}
  slope: {terrain: slope}
  kerbs: {terrain: steps, step_height: 0.05, seeds: 3}
  all at once: {terrain: rough, friction: 0.5, payload: 2, delay: 0.01, push: 75, seeds: 3}
  steps: {terrain: steps, required: false}

margins:
  delay:
    seeds: 3
    needed: 0.024
    levels: [0.004, 0.008, 0.012, 0.016, 0.02, 0.024, 0.028, 0.032, 0.036, 0.04, 0.048, 0.056,
             0.064, 0.072, 0.08, 0.09]
  payload:
    seeds: 3
    needed: 3
    levels: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
  push:
    seeds: 3
    needed: 125
    levels: [25, 50, 75, 100, 125, 150, 175, 200, 225, 250, 300, 350, 400, 450, 500]
  friction:
    seeds: 3
    needed: 0.3
    levels: [0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05]
  strength:
    seeds: 3
    needed: 0.7
    levels: [0.9, 0.8, 0.7, 0.6, 0.5]

hunt: {falls_per_hour: 1, hours: 6, minutes: 20, tilt: 0.4}
