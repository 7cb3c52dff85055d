"""The numbers printed in "Online GP-MPC Command Supervision for Robust Reinforcement
Learning-Based Quadruped Locomotion", to show beside ours. Nothing is computed from them."""

import math

_NONE = math.nan, math.nan
WALK_METRICS = (
    "vx_rmse",
    "roll_rmse",
    "pitch_rmse",
    "command_rmse",
    "vx_residual",
    "supervisor_ms",
)

# fmt: off
# Tables 11 to 15: mean and deviation of each of WALK_METRICS, by controller, m/s and kg.
WALKS = {
    ("policy", 0.3, 0): [(.0666, .0248), (.0559, .0117), (.1414, .0696),
                         (0., 0.), (.01292, .00394), _NONE],
    ("policy", 0.5, 0): [(.0750, .0204), (.0449, .0136), (.1560, .0763),
                         (0., 0.), (.01494, .00372), _NONE],
    ("policy", 0.7, 0): [(.0982, .0424), (.0435, .0194), (.1742, .0896),
                         (0., 0.), (.01784, .00531), _NONE],
    ("mpc", 0.3, 0): [(.0459, .0215), (.0499, .0085), (.1427, .0530),
                      (.03968, .01020), (.01288, .00315), (.0681, .0016)],
    ("mpc", 0.5, 0): [(.0599, .0144), (.0430, .0112), (.1549, .0729),
                      (.04508, .01287), (.01541, .00340), (.0688, .0018)],
    ("mpc", 0.7, 0): [(.0943, .0411), (.0385, .0140), (.1759, .0908),
                      (.04024, .01165), (.01873, .00588), (.0735, .0036)],
    ("mpc", 0.5, 2): [(.0659, .0474), (.0467, .0121), (.1656, .0814),
                      _NONE, (.01488, .00861), (.0685, .0017)],
    ("mpc", 0.5, 5): [(.1288, .1239), (.0874, .1112), (.1984, .0828),
                      _NONE, (.02692, .02606), (.0733, .0062)],
    ("gp-mpc", 0.3, 0): [(.0411, .0109), (.0512, .0084), (.1496, .0631),
                         (.04481, .01018), (.01274, .00251), (.1079, .0015)],
    ("gp-mpc", 0.5, 0): [(.0590, .0142), (.0414, .0091), (.1534, .0696),
                         (.04875, .01224), (.01551, .00305), (.1087, .0023)],
    ("gp-mpc", 0.7, 0): [(.0883, .0349), (.0392, .0127), (.1742, .0842),
                         (.04252, .01262), (.01846, .00522), (.1186, .0066)],
    ("gp-mpc", 0.5, 2): [(.0624, .0312), (.0454, .0107), (.1583, .0685),
                         _NONE, (.01397, .00457), (.1087, .0023)],
    ("gp-mpc", 0.5, 5): [(.0914, .0759), (.0471, .0197), (.1787, .0504),
                         _NONE, (.01992, .01356), (.1118, .0071)],
}
DEGRADATION = {"mpc": (.0689, .1133), "gp-mpc": (.0324, .0639)}  # m/s, from 0 to 5 kg
COMPUTE = {"mpc": (.0701, .0035), "gp-mpc": (.1117, .0063)}  # ms, Table 16

# Table 6: height deviation (m), slope deviation and largest slope (degrees), roughness (m).
GEOMETRY = {
    "mild": (.010, .353, 2.089, .000447),
    "medium": (.025, .883, 5.210, .001118),
    "severe": (.050, 1.759, 10.336, .002236),
}
# Table 7: mean and deviation of each residual.
RESIDUALS = [(-1.103e-6, 5.385e-5), (-2.360e-7, 5.345e-5), (9.079e-2, 7.048e-2),
             (-1.956e-2, 4.163e-1), (-2.834e-2, 4.122e-1), (-5.599e-6, 1.231e-3)]
# Table 10, for MPC, GP-MPC and the terrain-conditioned one. Three evident misprints are mended: it
# prints 0.00549 for 0.0549, 0.07772 for 0.0772 and 0.00463 for 0.0463.
ROLLOUT_METRICS = ("vx_rmse", "roll_rmse", "pitch_rmse", "smoothness", "solve_ms", "tolerance_rate")
ROLLOUTS = {
    "mild": [(.0372, .0144, .0309, .0871, .0584, 1.),
             (.0329, .0043, .0093, .0211, .0549, 1.),
             (.0326, .0247, .0577, .0111, .0812, 1.)],
    "medium": [(.0613, .0359, .0772, .2584, .0592, .894),
               (.0340, .0108, .0232, .0469, .0573, 1.),
               (.0326, .0257, .0567, .0110, .0832, 1.)],
    "severe": [(.1006, .0718, .1544, .7449, .0762, .678),
               (.0364, .0215, .0463, .0802, .0573, 1.),
               (.0327, .0274, .0549, .0110, .0775, 1.)],
}
# fmt: on


def walk(metric: str, controller: str, speed: float, payload: int) -> tuple[float, float]:
    return WALKS[controller, speed, payload][WALK_METRICS.index(metric)]
