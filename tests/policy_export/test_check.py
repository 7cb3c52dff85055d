"""`surefoot policy check`, on rollouts from a play loop that shares no code with it."""

import io
import json
import textwrap
import zipfile

import numpy as np
import pytest

from benchmarks.policy_check import as_read, behaves_alike, misdescribed
from surefoot.errors import InputError
from surefoot.policy_export.checking import rollout as rollout_file
from surefoot.policy_export.checking.check import check_policy
from surefoot.policy_export.checking.rollout import ARRAYS, read_rollout
from surefoot.policy_export.policy import Policy
from tests.cli.command_line import invoke
from tests.policy_export.samples import BLIND, FIELDS, describe, linear_model, write
from tests.policy_export.trainer import record
from tests.test_docs import table

HISTORY = {"history_layout": "term_major", "history_order": "oldest_first"}
HISTORY |= {"history_fill": "repeat"}
SCAN = {"x": [-0.1, 0.1], "y": [-0.1, 0.1], "fastest": "x"}


def terms(order=BLIND, every=(), **changes):
    usual = {"joint_vel": {"scale": 0.05}}
    return [{"term": n, **usual.get(n, {}), **dict(every), **changes.get(n, {})} for n in order]


def policy_of(size=45, model=None, **changes):
    fields = {"observations": terms(), "action_scale": 0.6} | changes
    return Policy(model or linear_model(size), describe(**fields))


def check(policy, arrays):
    return check_policy(policy, as_read(arrays, policy))


def subjects(outcome, status="differs"):
    return [each.subject for each in outcome.findings if each.status == status]


def without(arrays, *names):
    return {key: value for key, value in arrays.items() if key not in names}


def part(arrays, index):
    return {key: each[index] if np.ndim(each) > 1 else each for key, each in arrays.items()}


def short(policy, **options):
    return record(policy, robots=2, ticks=130, **options)


@pytest.fixture(scope="module")
def plain():
    return policy_of()


@pytest.fixture(scope="module")
def arrays(plain):
    return short(plain)


@pytest.fixture(scope="module")
def noisy_walk(walker):
    return record(walker, robots=8, noise=True)


def test_a_walker_with_history_and_a_clock_agrees_through_noise_and_resets(walker, noisy_walk):
    assert noisy_walk["episode_step"][0].all() and not noisy_walk["episode_step"].all()
    outcome = check(walker, noisy_walk)
    assert {each.status for each in outcome.findings} == {"agrees"}
    assert "0.029 RMS" in next(f.detail for f in outcome.findings if "gravity" in f.subject)


def test_each_of_preflights_misdescriptions_is_named_and_mended(walker, noisy_walk):
    cases = list(misdescribed(walker, as_read(part(noisy_walk, np.s_[:, :3]), walker)))
    assert len(cases) > 12
    assert [case for case in cases if not (case.refused or (case.named and case.mended))] == []


def observing(*order, **changes):
    return {"observations": terms(order or BLIND, **changes)}


def remembering(**changes):
    return {"size": 135, "observations": terms(every={"history": 3})} | HISTORY | changes


def also(name, size, **options):
    return {"size": 45 + size} | observing(*BLIND, name, **{name: options})


def clock(**params):
    return also("gait_phase", 2, params={"period": 0.6} | params)


# The trainer's description, ours, what is named, and some of the words.
MISTAKES = [
    (observing(command={"scale": [2, 2, 0.25]}), {}, "command", "scale is [2, 2, 0.25], not 1"),
    (observing(projected_gravity={"scale": -1}), {}, "projected_gravity", "a sign differs"),
    (observing(base_ang_vel={"scale": 0}), {}, "base_ang_vel", "scale is 0, not 1"),
    (observing(base_ang_vel={"offset": 0.3}), {}, "base_ang_vel", "offset is 0.3"),
    (observing(joint_vel={"clip": 0.2, "scale_first": True}), {}, "joint_vel", "[-0.2, 0.2]"),
    ({}, observing(joint_vel={"clip": 2}), "joint_vel", "not clipped"),
    ({}, observing(command={"select": ["vy", "vx", "wz"]}), "command", "order vx, vy, wz"),
    (observing(*BLIND[:3], "joint_pos", *BLIND[4:]), {}, "joint_pos_rel", "term is joint_pos"),
    ({}, observing("world_ang_vel", *BLIND[1:]), "world_ang_vel", "term is base_ang_vel"),
    (also("base_lin_vel", 3, params={"at": "imu"}), also("base_lin_vel", 3), "base_lin_vel", "imu"),
    (clock(period=0.45), clock(), "gait_phase", "`period` is 0.45"),
    (clock(stand_below=0.4), clock(), "gait_phase", "`stand_below` is 0.4"),
    (remembering(history_layout="frame_major"), remembering(), "history layout", "frame_major"),
    (remembering(history_order="newest_first"), remembering(), "history order", "newest_first"),
    (remembering(history_fill="zeros"), remembering(), "history fill", "zeros"),
    ({"observation_joints": "sdk"}, {}, "joint order", "observations are in the order sdk"),
    ({"joints": "sdk", "observation_joints": "urdf"}, {}, "joint order", "actions are in"),
    ({"action_scale": {"hip": 0.125, "thigh": 0.6, "calf": 0.6}}, {}, "action scale", "0.125"),
    ({"action_offset": {"hip": 0.1, "thigh": 0.8, "calf": -1.5}}, {}, "action offset", "0.1"),
    ({"action_clip": 0.1}, {}, "action clip", "[-0.1, 0.1]"),
    ({"kd": {"hip": 0.5, "thigh": 0.5, "calf": 1}}, {}, "gains", "kd is [0.5, 0.5, 1,"),
]


@pytest.mark.parametrize(
    ("theirs", "ours", "subject", "words"),
    MISTAKES,
    ids=lambda v: v[:20] if isinstance(v, str) else "",
)
def test_a_mistake_makes_one_finding_and_its_correction(theirs, ours, subject, words):
    right, wrong = policy_of(**theirs), policy_of(**ours)
    outcome = check(wrong, short(right))
    assert subjects(outcome) == [subject] and words in outcome.first.detail
    assert behaves_alike(right, wrong.described_as(outcome.corrected))


@pytest.mark.parametrize("noise", [False, True])
def test_many_mistakes_at_once_are_all_corrected(walker, noise):
    right = walker.description
    names = [term.term for term in right.observations]
    guess = terms(names[::-1], {"history": 8}, gait_phase={"params": {"period": 0.5}})
    guess[0]["params"]["stand_below"] = right.observations[-1].params["stand_below"]
    wrong = walker.described_as(describe(observations=guess, joints="breadth_first", **HISTORY))
    arrays = record(walker, robots=3, noise=noise)
    outcome = check(wrong, arrays)
    assert subjects(outcome)[:2] == ["term order", "joint order"]
    assert subjects(check(walker.described_as(outcome.corrected), arrays)) == []


def test_the_place_is_the_first_tick_and_element_that_differ(plain, arrays):
    observation = arrays["observation"].copy()
    observation[50:53, 1, 22] += 0.5
    first = check(plain, arrays | {"observation": observation}).first
    assert first.subject == "joint_vel" and "No factor" in first.detail
    assert first.place[:3] == (50, 1, "observation[22], joint_vel FL_thigh_joint")
    assert first.place.trainer - first.place.surefoot == pytest.approx(0.5, abs=1e-4)


def test_a_late_term_is_named_with_its_lag(plain, arrays):
    observation = arrays["observation"].copy()
    observation[2:, :, :3] = observation[:-2, :, :3].copy()
    first = check(plain, arrays | {"observation": observation}).first
    assert first.subject == "base_ang_vel" and "2 ticks older" in first.detail


def test_filtered_late_and_clipped_targets_are_told_apart(plain, arrays):
    smooth = arrays["target"].copy()
    for tick in range(1, len(smooth)):
        smooth[tick] = 0.4 * smooth[tick] + 0.6 * smooth[tick - 1]
    for target, subject, words in (
        (smooth, "action filter", "0.4 of the way"),
        (np.roll(arrays["target"], 1, axis=0), "action filter", "1 tick late"),
        (arrays["target"].clip(-1.52, 0.82), "target clip", "clipped"),
    ):
        outcome = check(plain, arrays | {"target": target})
        assert subjects(outcome) == [subject] and words in outcome.first.detail


def test_another_checkpoint_and_sampled_actions_are_not_blamed_on_a_term(plain, arrays):
    other = policy_of(model=linear_model(normaliser=(np.zeros(45), np.full(45, 0.5))))
    assert subjects(check(other, arrays)) == ["network"]
    sampled = arrays["action"] + np.random.default_rng(0).normal(0, 0.3, arrays["action"].shape)
    network = check(plain, without(arrays, "target") | {"action": sampled}).findings[-3]
    assert network[:2] == ("network", "untested") and "mean" in network.detail


def test_a_normaliser_is_found_on_either_side_of_the_recorded_observation(plain, arrays):
    seen = arrays["observation"]
    mean, deviation = seen.mean(axis=(0, 1)), seen.std(axis=(0, 1)) + 0.01
    deviation[-12:] = 0.3  # or the actions would feed back on themselves
    whole = policy_of(model=linear_model(normaliser=(mean, deviation)), action_scale=0.02)
    bare, before = policy_of(action_scale=0.02), short(whole)
    after = before | {"observation": (before["observation"] - mean) / deviation}
    assert subjects(check(bare, after)) == ["normaliser"]
    assert subjects(check(bare, before)) == ["normaliser"]
    outcome = check(whole, after)
    assert subjects(outcome) == [] and "after the model's normaliser" in outcome.notes[0]


def test_recurrent_state_is_tested_from_a_reset_or_once_it_has_settled():
    model = linear_model({"obs": 45, "h_in": 8}, {"actions": 12, "h_out": 8})
    policy = policy_of(model=model.replace(b"\x12\x01n", b"\x08\x81\x00"))  # a batch of one
    arrays = short(policy)
    assert check(policy, arrays).verdict == "agrees"
    assert "network" in subjects(check(policy, part(arrays, np.s_[:90])), "agrees")
    assert "network" in subjects(check(policy, arrays | {"action": 1.5 * arrays["action"]}))


def test_a_rollout_that_is_too_still_does_not_pass(plain):
    for command, named in ((0.5, 0.0, 0.0), "vy, wz"), ((0.3, 0.3, 0.5), "vx, vy"):
        outcome = check(plain, short(plain, command=command))
        (finding,) = (each for each in outcome.findings if each.status != "agrees")
        assert outcome.verdict == "untested" and f"in {named}." in finding.detail
    settled = part(short(plain, command=(0.0, 0.0, 0.0)), np.s_[88:112, :1])
    assert "base_ang_vel" in subjects(check(plain, settled), "untested")


def test_a_term_whose_state_is_not_recorded_does_not_pass():
    policy = policy_of(**also("height_scan", 4, offset=0.5), scan=SCAN)
    arrays = short(policy)
    assert check(policy, arrays).verdict == "agrees"
    outcome = check(policy, without(arrays, "height_scan", "ang_vel"))
    assert subjects(outcome, "untested") == ["base_ang_vel", "height_scan"]
    assert outcome.findings[1].detail == "Record `ang_vel`."


def test_one_robot_in_another_joint_order_with_no_optional_arrays_agrees(plain, arrays):
    one = without(part(arrays, np.s_[:, 0]), "target", "kp", "kd", "period", "quat_xyzw")
    one |= {key: one[key][..., ::-1] for key in ("joint_pos", "joint_vel")}
    one["joint_names"] = [name.removesuffix("_joint").lower() for name in one["joint_names"][::-1]]
    one |= {"quat_wxyz": np.roll(arrays["quat_xyzw"][:, 0], 1, -1), "targets": one["action"]}
    outcome = check(plain, one)
    assert outcome.verdict == "agrees" and "Did you mean 'target'?" in outcome.notes[0]
    assert subjects(outcome, "unrecorded") == ["period", "joint targets", "gains"]
    assert subjects(check(policy_of(joints="sdk"), one)) == ["joint order"]


def test_a_trainers_randomisation_and_stale_first_ticks_are_no_difference(plain):
    arrays, random = record(plain, robots=8, ticks=130), np.random.default_rng(0)
    arrays["joint_pos"] += random.uniform(-0.015, 0.015, (8, 12))  # mjlab's encoder bias
    arrays["kp"] = 25 * random.uniform(0.8, 1.2, (8, 12))
    arrays["ang_vel"][arrays["episode_step"] == 0] = 3.0
    assert check(plain, arrays).verdict == "agrees"
    assert subjects(check(policy_of(kp=35), arrays)) == ["gains"]


@pytest.mark.parametrize("exported", [False, True])
def test_the_printed_yaml_makes_it_agree(arrays, tmp_path, exported):
    fields = FIELDS | {"joints": "sdk", "period": 0.01, "kp": 30}
    folder = write(tmp_path / "run", {"policy.onnx": linear_model(), "surefoot.yaml": fields})
    np.savez(rollout := tmp_path / "rollout.npz", **arrays)
    if exported:
        invoke("policy", "export", folder, "--output", folder := tmp_path / "walk.onnx")
    status, printed = invoke("policy", "check", folder, rollout)
    assert status == 1 and "first in: period." in printed
    told = json.loads(invoke("policy", "check", folder, rollout, "--json")[1])
    assert (told["verdict"], told["first"]) == ("differs", "period")
    assert told["changes"]["joints"] == "urdf" and told["findings"][1]["place"]["tick"] == 1
    if exported:
        write(tmp_path, {"new.yaml": textwrap.dedent(printed.split("check again.\n")[1])})
        folder = tmp_path / "new.yaml"
    else:
        write(folder, {"surefoot.yaml": fields | told["changes"]})
    status, printed = invoke("policy", "check", folder, rollout)
    assert status == 0 and printed.endswith("AGREES with the trainer.\n")


def with_nan(values):
    values = values.copy()
    values[7, 1, 0] = np.nan
    return values


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: without(a, "action"), "has no action. It holds ang_vel"),
        (lambda a: a | {"kp": {"hip": 20}}, "kp: holds Python objects"),
        (lambda a: a | {"kp": 0.0}, "kp: must be above 0"),
        (lambda a: a | {"kd": [1, 2]}, "Give 12 or one"),
        (lambda a: a | {"command": a["command"].astype(str)}, "command: must hold numbers"),
        (lambda a: a | {"observation": a["observation"][..., :42]}, "has 42 values .* needs 45"),
        (lambda a: a | {"action": a["action"][1:]}, "action: has the shape"),
        (lambda a: a | {"joint_vel": with_nan(a["joint_vel"])}, "nan at tick 7 of robot 1"),
        (lambda a: a | {"joint_names": ["hip"] * 12}, "joint_names: the Go2 has no joint"),
        (lambda a: a | {"joint_pos": a["joint_pos"][[0] * 130]}, "Copy each array"),
        (lambda a: a | {"quat_wxyz": a["quat_xyzw"]}, "has both"),
        (lambda a: a | {"quat_xyzw": 2 * a["quat_xyzw"]}, "length 1"),
        (lambda a: without(a, "quat_xyzw") | {"quat_wxyz": a["quat_xyzw"]}, "it is quat_xyzw"),
        (lambda a: part(a, np.s_[:10]), "never counts up"),
        (lambda a: part(a, np.s_[:0]), "joint_pos: must have the shape"),
        (lambda a: {k: v.swapaxes(0, 1) if np.ndim(v) > 1 else v for k, v in a.items()}, "axis"),
    ],
)
def test_a_bad_rollout_is_refused_with_its_cause(plain, arrays, change, message):
    with pytest.raises(InputError, match=message):
        check(plain, change(arrays))


def test_other_cut_damaged_and_oversized_files_are_refused(plain, arrays, tmp_path, monkeypatch):
    np.savez_compressed(packed := io.BytesIO(), **arrays, padding=np.zeros(2**18))
    data, path = packed.getvalue(), tmp_path / "rollout.npz"
    start = zipfile.ZipFile(packed).getinfo("action.npy").header_offset + 500
    damaged = data[:start] + bytes(50) + data[start + 50 :]
    for content, message in (b"", "not an .npz"), (data[:-99], "cut"), (damaged, "is damaged"):
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"rollout.npz: .*{message}"):
            read_rollout(path, plain)
    path.write_bytes(data)
    monkeypatch.setattr(rollout_file, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks past the limit of 1 MiB"):
        read_rollout(path, plain)


def test_the_reference_lists_every_array():
    assert set(table("rollout", "Arrays")) == {*ARRAYS, "height_scan"}
