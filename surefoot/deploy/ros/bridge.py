"""The bridge between a run's channels and ROS 2 topics."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from surefoot.deploy.programs.command_input import CommandInput
from surefoot.deploy.ros import messages
from surefoot.deploy.ros.node import Node
from surefoot.deploy.ros.telemetry import Notes, Telemetry
from surefoot.errors import InputError

PERIOD = 0.02  # s between outgoing messages
REST = 0.002  # s after taking messages, in which a flood only overwrites itself
REFUSAL_SHOWN = 5.0  # s
_COUNTED = 256  # velocities held between two looks, to tell a flood


class Bridge:
    """Call `step` without pause. It sleeps until a message arrives or one is due."""

    def __init__(self, node: Node, commands: CommandInput) -> None:
        self._node, self._commands, self._telemetry = node, commands, Telemetry(node)
        self._slowest = commands.mission.slowest_speeds()
        kinds = messages.Twist, messages.TwistStamped
        self._velocities = node.subscription_to_any("cmd_vel", kinds, depth=_COUNTED)
        requests = {  # the stops come last, so that they win a tie
            "resume": commands.resume,
            "pause": commands.pause,
            "stop": commands.stop,
            "finish": commands.finish,
            "emergency_stop": commands.emergency_stop,
        }
        self._requests = [
            (node.subscription(f"surefoot/{name}", messages.Empty, reliable=True), obey)
            for name, obey in requests.items()
        ]
        self._policy = node.subscription("surefoot/policy", messages.String, reliable=True)
        self._outside = {
            name: node.subscription(name, messages.Float32MultiArray)
            for name in commands.outside.sizes
        }
        self._refusal, self._refused_at = "", -math.inf
        self._due, self._published = 0.0, -1.0

    def step(self) -> None:
        commands, port = self._commands, self._commands.port
        if self._node.wait(min(self._due - port.now(), commands.flush())):
            self._take()
            commands.flush()
            time.sleep(REST)
        if (now := port.now()) >= self._due:
            self._due = (now // PERIOD + 1) * PERIOD
            if (newest := commands.newest()) and newest[0].time > self._published:
                self._published = newest[0].time
                self._telemetry.publish(
                    time.time() - (now - self._published), *newest, self._notes()
                )

    def _take(self) -> None:
        for message, count in self._velocities.take():
            if count:  # a sender's own stamp is ignored: its clock may be anywhere
                twist = getattr(message, "twist", message)
                self._commands.drive((twist.linear.x, twist.linear.y, twist.angular.z), count)
        if choice := self._policy.take()[0]:
            with self._refusing():
                self._commands.use_policy(choice.data)
        for name, subscription in self._outside.items():
            if observed := subscription.take()[0]:
                with self._refusing():
                    self._commands.outside.put(name, observed.data)
        for subscription, obey in self._requests:
            if subscription.take()[1]:
                with self._refusing():
                    obey()

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        """A topic has no reply, so the reason goes to the diagnostics."""
        try:
            yield
        except InputError as error:
            self._refusal, self._refused_at = str(error)[:300], self._commands.port.now()

    def _notes(self) -> Notes:
        recent = self._commands.port.now() - self._refused_at < REFUSAL_SHOWN
        policy = self._commands.policy_in_force()
        return Notes(policy, self._refusal if recent else "", self._slowest.get(policy, {}))
