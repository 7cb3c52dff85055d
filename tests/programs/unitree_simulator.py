"""Unitree's Python simulator with no window: `unitree_simulator REFERENCE_FOLDER DOMAIN`.

It runs in .venv-peer, on loopback, and imports nothing of Surefoot. Any line on standard input is
answered with the worst tilt so far and the trunk's position.
"""

import json
import math
import os
import select
import sys
import time
from contextlib import suppress

import mujoco

reference, domain = sys.argv[1:]
sys.path.insert(0, f"{reference}/unitree_mujoco")
sys.dont_write_bytecode = True
report, sys.stdout = sys.stdout, sys.stderr

import config  # noqa: E402
from unitree_sdk2py.core.channel import ChannelFactoryInitialize  # noqa: E402
from unitree_sdk2py_bridge import UnitreeSdk2Bridge  # noqa: E402

spec = mujoco.MjSpec.from_file(f"{reference}/unitree_go2.xml")
spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
spec.option.timestep = config.SIMULATE_DT
model = spec.compile()
data = mujoco.MjData(model)
with suppress(PermissionError):  # it stands for a robot, which other work does not slow down
    os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(10))
ChannelFactoryInitialize(int(domain), "lo")
bridge = UnitreeSdk2Bridge(model, data)

worst, due = 0.0, time.monotonic()
while True:
    mujoco.mj_step(model, data)
    worst = max(worst, math.acos(max(1 - 2 * (data.qpos[4] ** 2 + data.qpos[5] ** 2), -1)))
    due = max(due + model.opt.timestep, time.monotonic())
    if select.select([sys.stdin], [], [], max(due - time.monotonic(), 0))[0]:
        if not sys.stdin.readline():
            os._exit(0)
        print(json.dumps([worst, *data.qpos[:3]]), file=report, flush=True)
