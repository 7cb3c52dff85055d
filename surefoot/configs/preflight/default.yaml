# What a first trial on a flat floor needs. To make your own suite, copy this file.
format_version: 1

# Of the tour: stand, full stick in each direction, stop and lie down. Past the limits from speed
# to tilt, and on joint_stops, it is only a remark, unless one of the usual mistakes explains it.
limits:
  period: [0.008, 0.03]  # s. Published Go2 policies have 0.02; others are often mistakes.
  kp: [15, 100]          # N m/rad. They have 20 to 40.
  speed:                 # share of each command that is reached
    along: [0.65, 1.25]
    sideways: [0.25, 1.25]
    turning: [0.6, 1.25]
    on_the_spot: [-0.1, 1.25]  # some sound policies turn only while they walk
  drift: 0.15            # m/s, along an axis that was not asked for
  veer: 0.25             # rad/s, when no turn was asked for
  creep: 0.08            # m/s, when told to stand
  sag: 0.3               # share of the default pose's height that is lost
  lean: 0.18             # rad, the mean over one command
  tilt: 0.3              # rad, the peak
  torque: 0.45           # RMS, as a share of the motor's limit
  saturation: 0.02       # share of the time over 90% of that limit
  joint_stops: 0.02      # share of the time within 0.02 rad of a joint's stop
  chatter: 1.5           # rad/s RMS of joint speed above 12 Hz
  outliers: 0.1          # share of ticks with one input over 6 deviations from its training mean
  bypassed: 0.05         # share of the time with an unhealthy estimate or a failing solver
  progress: 0.4          # share of the command reached in the walks below

# Of each walk below. Those keep to the limits on progress, torque and, unless pushed, bypassed.
walk_seconds: 5

conditions:
  smooth floor: {friction: 0.5}
  rough ground: {terrain: rough, required: false}
  slope: {terrain: slope, required: false}
  steps: {terrain: steps, required: false}

# The hardest of the levels at which the policy still walks. Delay and payload add to the config's.
margins:
  delay:  # s
    seeds: 3
    needed: 0.016
    levels: [0.004, 0.008, 0.012, 0.016, 0.02, 0.024, 0.028, 0.032, 0.036, 0.04, 0.048, 0.056,
             0.064, 0.072, 0.08, 0.09]
  payload:  # kg
    seeds: 3
    levels: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
  push:  # N for 0.1 s, from each side
    seeds: 3
    levels: [25, 50, 75, 100, 125, 150, 175, 200, 225, 250, 300, 350, 400, 450, 500]
  friction:
    seeds: 3
    levels: [0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05]
  strength:  # share of the torque that the motors report
    seeds: 3
    needed: 0.8
    levels: [0.9, 0.8, 0.7, 0.6, 0.5]

# Slammed sticks on field robots within those margins. Too many falls lower the limits.
hunt:
  falls_per_hour: 2  # must be ruled out, at 95% confidence
  hours: 3           # in batches; three times as long for a close call
  minutes: 12        # of the worst of that, again through the whole stack. 0 turns the hunt off.
  tilt: 0.5          # rad, past which a stumble counts as a fall
