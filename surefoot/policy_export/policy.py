"""A runnable policy, and the self-describing ONNX file that stores one."""

import functools
import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from surefoot.arrays import Array, Rows
from surefoot.errors import InputError
from surefoot.files import validate
from surefoot.policy_export.action import ActionMap, RunningFilter
from surefoot.policy_export.description import PolicyDescription
from surefoot.policy_export.inference import VERSION_KEY, Inference, Session, open_session
from surefoot.policy_export.observation import Observer
from surefoot.policy_export.senses import Senses, random_senses, standing_senses

FORMAT_VERSION = 1
DESCRIPTION_KEY = "surefoot.description"
SAMPLES_KEY = "surefoot.samples"
ORIGIN_KEY = "surefoot.refined"
_ORIGIN = "name", "sha256", "trained", "steps"  # what each entry there has, at least
SAMPLE_TICKS = 6
SAMPLE_TOLERANCE = 1e-3  # rad, and for gains; float32 kernels differ by about 1e-6 between CPUs


class PolicyOutput(NamedTuple):
    targets: Array  # (12,) rad, motor order
    kp: Array
    kd: Array
    observation: Array  # as the network saw it
    action: Array  # in the network's order


class Network(Protocol):
    """A model with its recurrent state, if it has any."""

    def act(self, observation: Array) -> Array: ...
    def reset(self, rows: Rows | None = None) -> None: ...


class Actor:
    """One tick of a policy, for one robot or a batch: observe, infer, clip, filter and scale."""

    def __init__(
        self, description: PolicyDescription, observer: Observer, network: Network
    ) -> None:
        self.description, self.observer, self._network = description, observer, network
        self.default_pose = description.in_motor_order(description.default_pose)
        self.kp = description.in_motor_order(description.kp)
        self.kd = description.in_motor_order(description.kd)
        self._actions = ActionMap(description)
        smoothing, rest = description.action_filter, self._actions.rest
        self._filter = smoothing and RunningFilter(smoothing, np.tile(rest, (*observer.shape, 1)))
        self._observes_filtered = smoothing is not None and smoothing.observed

    def reset(self, rows: Rows | None = None) -> None:
        """Forgets the past: of every robot, or of these rows of a batch."""
        self.observer.reset(rows)
        self._network.reset(rows)
        if self._filter:
            self._filter.reset(rows)

    def step(self, senses: Senses) -> PolicyOutput:
        observation = self.observer.step(senses)
        action, targets = self.follow(self._network.act(observation))
        return PolicyOutput(targets, self.kp.copy(), self.kd.copy(), observation, action)

    def follow(self, output: Array) -> tuple[Array, Array]:
        """The second half of a tick: the action and the joint targets for a network's output."""
        action = self._actions.clipped(output)
        filtered = self._filter.step(action) if self._filter else action
        self.observer.remember(filtered if self._observes_filtered else action)
        return action, self._actions.targets(filtered)


class _OneRobot:
    """The `Network` of a single robot."""

    def __init__(self, inference: Inference, output: str | None) -> None:
        self._inference, self._output = inference, inference.action_output(output)

    def act(self, observation: Array) -> Array:
        self._inference.observation[...] = observation
        self._inference.run()
        return self._output.astype(float)

    def reset(self, rows: Rows | None = None) -> None:
        self._inference.reset()


class Policy(Actor):
    """An ONNX `model` run as `description` says. Raises InputError if the two disagree."""

    def __init__(
        self, model: bytes, description: PolicyDescription, session: Session | None = None
    ) -> None:
        observer = Observer(description)
        self.model, self.session = model, session or open_session(model)
        self.inference = Inference(self.session, observer.inputs, description.states)
        network = _OneRobot(self.inference, description.action_output)
        super().__init__(description, observer, network)
        self.observation_size, self.action_size = observer.size, 12
        self.needs_estimate = "estimated" in observer.origins
        self._stored: bytes | None = None

        self.reset()
        with np.errstate(all="ignore"):
            first = self.step(standing_senses(self.default_pose))
        if not all(np.isfinite(values).all() for values in first):
            raise InputError("the model gives NaN or infinity at rest. Export a sound checkpoint.")
        self.reset()

    def described_as(self, description: PolicyDescription) -> "Policy":
        """A separate, freshly reset policy on the same network."""
        return Policy(self.model, description, self.session)

    @property
    def lineage(self) -> list[dict[str, Any]]:
        """What each `refine` made it from, and how. The first comes first."""
        metadata = self.session.get_modelmeta().custom_metadata_map
        try:
            origins = json.loads(metadata.get(ORIGIN_KEY, "[]"))
            return [{key: each[key] for key in (*_ORIGIN, *each)} for each in origins]
        except (KeyError, TypeError, ValueError, RecursionError):
            raise InputError(f"{ORIGIN_KEY}: is damaged. Refine the original again.") from None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy that is sent to another process arrives freshly reset."""
        return _arrived, (self.model, self.description)

    def to_bytes(self) -> bytes:
        """One ONNX file that holds the weights, the description and samples of the behaviour."""
        if self._stored is None:
            import onnx  # late: the controller process only reads

            model = onnx.load_from_string(self.model)
            metadata = {entry.key: entry.value for entry in model.metadata_props}
            metadata[VERSION_KEY] = str(FORMAT_VERSION)
            metadata[DESCRIPTION_KEY] = self.description.model_dump_json()
            metadata[SAMPLES_KEY] = json.dumps(self._samples())
            onnx.helper.set_model_props(model, metadata)
            self._stored = model.SerializeToString()
        return self._stored

    @functools.cached_property
    def digest(self) -> str:
        """SHA-256 of `to_bytes` without its samples, whose last digits vary with the processor."""
        import onnx

        model = onnx.load_from_string(self.to_bytes())
        kept = {each.key: each.value for each in model.metadata_props if each.key != SAMPLES_KEY}
        onnx.helper.set_model_props(model, kept)
        return hashlib.sha256(model.SerializeToString()).hexdigest()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Policy":
        """Opens what `to_bytes` wrote, and proves that it still behaves as it did then."""
        session = open_session(data)
        metadata = session.get_modelmeta().custom_metadata_map
        if VERSION_KEY not in metadata:
            raise InputError("the model has no description. Run `surefoot policy export` on it.")
        if metadata[VERSION_KEY] != str(FORMAT_VERSION):
            raise InputError(
                f"{VERSION_KEY}: is {metadata[VERSION_KEY]}, and this release reads "
                f"{FORMAT_VERSION}. Upgrade Surefoot."
            )
        try:
            fields = json.loads(metadata[DESCRIPTION_KEY])
            policy = cls(data, validate(PolicyDescription, fields, DESCRIPTION_KEY), session)
            policy._check(json.loads(metadata[SAMPLES_KEY]))
        except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
            raise InputError(f"its metadata is damaged ({error!r}). Export it again.") from None
        policy._stored = data
        return policy

    def _samples(self) -> list[dict[str, dict[str, list[float]]]]:
        """Successive ticks from senses to targets, so that they test the description too."""
        twin, random = self.described_as(self.description), np.random.default_rng(0)
        samples = []
        for _ in range(SAMPLE_TICKS):
            senses = random_senses(self.default_pose, random, self.description.channels)
            output = twin.step(senses)
            given = {name: np.asarray(each).tolist() for name, each in senses._asdict().items()}
            del given["outside"]
            expected = {name: getattr(output, name).tolist() for name in ("targets", "kp", "kd")}
            outside = {name: each.tolist() for name, each in (senses.outside or {}).items()}
            samples.append({"senses": given, "outside": outside, "expected": expected})
        return samples

    def _check(self, samples: list[dict[str, dict[str, list[float]]]]) -> None:
        if not samples:
            raise ValueError("no samples")
        for sample in samples:
            given: dict[str, Any] = {key: np.array(each) for key, each in sample["senses"].items()}
            given["outside"] = {k: np.array(v) for k, v in sample.get("outside", {}).items()}
            # A sense that is newer than the file is one that its terms cannot have read.
            output = self.step(standing_senses(self.default_pose)._replace(**given))._asdict()
            for name, expected in sample["expected"].items():
                if not (error := np.abs(output[name] - expected).max()) <= SAMPLE_TOLERANCE:
                    raise InputError(
                        f"{SAMPLES_KEY}: {name} are off by {error:.3g} from those at export. The "
                        "weights, the description or a custom term changed. Export it again."
                    )
        self.reset()


def _arrived(model: bytes, description: PolicyDescription) -> Policy:
    model, session = _opened(model)
    return Policy(model, description, session)


@functools.lru_cache(maxsize=16)
def _opened(model: bytes) -> tuple[bytes, Session]:
    """So that copies of one network share its bytes and its session."""
    return model, open_session(model)


def save_policy(policy: Policy, path: Path, overwrite: bool = False) -> None:
    """Writes the file only once its bytes have loaded and reproduced the policy's samples."""
    data = policy.to_bytes()
    Policy.from_bytes(data)
    if path.exists() and not overwrite:
        raise InputError(f"{path}: already exists. Choose another name, or pass --force.")
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(data)
            partial.replace(path)  # a full disk never leaves half a policy
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Choose another.") from None
