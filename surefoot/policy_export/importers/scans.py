"""The grid of a height scan, from the ray caster that Isaac Lab or mjlab describes in env.yaml."""

from typing import Any

import numpy as np

from surefoot.policy_export.importers.draft import Draft

_STOCK = {"x": [-0.8, 0.8], "y": [-0.5, 0.5], "step": 0.1, "fastest": "x"}


def read_isaac_scanner(draft: Draft, sensor: dict[str, Any] | None) -> None:
    if sensor is None:
        draft.fields["scan"] = _STOCK
        draft.notes.append(
            "The files do not describe the height scanner. Its grid is taken as Isaac Lab's stock "
            "one, 1.6 by 1 m in steps of 0.1 m. State it with `scan:`."
        )
        return
    pattern, mount = sensor["pattern_cfg"], sensor.get("offset") or {}
    # Its height is only where the rays start: the scan is measured from the body.
    centre = mount.get("pos", [0.0, 0.0])[:2]
    rotation = np.abs(mount.get("rot", [1.0, 0.0, 0.0, 0.0])).tolist()
    unturned = [1, 0, 0, 0] if "attach_yaw_only" in sensor else [0, 0, 0, 1]  # xyzw from 3.0 on
    yaw_only = sensor.get("attach_yaw_only")
    alignment = sensor.get("ray_alignment") if yaw_only is None else "yaw" if yaw_only else "base"
    if not str(pattern.get("func")).endswith(":grid_pattern") or rotation not in (
        unturned,
        [1, 0, 0, 0],
    ):
        draft.doubts["scan"] = "the ray caster is not Isaac Lab's grid, unturned"
    else:
        fastest = "y" if pattern.get("ordering") == "yx" else "x"
        body = sensor["prim_path"].rpartition("/")[2]
        _read_grid(draft, pattern, centre, fastest, alignment, body, overshoot=0.0)


def read_mjlab_scanner(draft: Draft, sensor: dict[str, Any]) -> None:
    pattern, frame = sensor["pattern"], sensor["frame"]
    if "resolution" not in pattern or not isinstance(frame, dict):
        draft.doubts["scan"] = "the ray caster is not a single grid"
    else:
        body = frame["name"] if frame.get("type") == "body" else f"{frame['type']} {frame['name']}"
        _read_grid(draft, pattern, [0.0, 0.0], "x", sensor["ray_alignment"], body, overshoot=0.499)


def _read_grid(
    draft: Draft,
    pattern: dict[str, Any],
    centre: list[float],
    fastest: str,
    alignment: str | None,
    body: str,
    overshoot: float,
) -> None:
    """`overshoot` is the part of a step by which the last point may lie beyond the size."""
    if alignment != "yaw" or list(pattern.get("direction", [0, 0, -1])) != [0, 0, -1]:
        draft.doubts["scan"] = "the rays do not point straight down from a grid that follows yaw"
    elif body not in ("base", "base_link", "trunk"):
        draft.doubts["scan"] = f"the rays are measured from {body}, and not from the base"
    else:
        step = pattern["resolution"]
        x, y = (
            [middle - size / 2, middle - size / 2 + int(size / step + overshoot + 1e-6) * step]
            for middle, size in zip(centre, pattern["size"], strict=True)
        )
        grid = {"x": np.round(x, 9).tolist(), "y": np.round(y, 9).tolist()}
        grid |= {"step": step, "fastest": fastest}
        if draft.fields.setdefault("scan", grid) != grid:
            draft.doubts["observations"] = "has two height scans on different grids"
