"""Where a run serves ROS 2, and what it calls its topics and frames there."""

import os
import re
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from surefoot.deploy.link.network import MAX_DOMAIN
from surefoot.errors import InputError
from surefoot.files import validate
from surefoot.go2.joints import SHORT_NAMES
from surefoot.settings import Settings, suggestion

FRAMES = "odom", "base_link", "base_footprint", "imu_link", *SHORT_NAMES
_WORD = r"[A-Za-z][A-Za-z0-9_]*"
# How a Cyclone DDS configuration names an interface: from 0.9 on, and before.
_PINNED = re.compile(
    r"""<NetworkInterface\s[^>]*?name=["']([^"']+)|<NetworkInterfaceAddress>(\w+)<"""
)


def _ros_name(name: str) -> str:
    """Without any slash at its ends."""
    if not re.fullmatch(f"/?{_WORD}(/{_WORD})*/?", name):
        raise ValueError(
            f"'{name}' is no ROS name. Start with a letter, and use letters, digits, _ and /"
        )
    return name.strip("/")


Name = Annotated[str, Field(max_length=100), AfterValidator(_ros_name)]


class RosSettings(Settings):
    domain: int = Field(ge=0, le=MAX_DOMAIN)  # as ROS_DOMAIN_ID
    interface: str | None = None  # None is loopback
    namespace: Name | None = None
    frames: dict[str, Name] = Field(default_factory=dict)  # by their usual names
    frame_prefix: Name | None = None
    model: bool = True  # publish the URDF and the legs' frames

    @model_validator(mode="after")
    def _frames_make_a_tree(self) -> Self:
        for usual, name in self.frames.items():
            if usual not in FRAMES:
                raise ValueError(f"there is no frame '{usual}'. {suggestion(usual, FRAMES)}")
            if [self.frames.get(each, each) for each in FRAMES].count(name) > 1:
                raise ValueError(f"two frames would be called '{name}'. Choose another name")
        return self

    def frame(self, usual: str) -> str:
        return "/".join(filter(None, (self.frame_prefix, self.frames.get(usual, usual))))

    def topic(self, name: str) -> str:
        """Frames with a prefix cannot clash, so they join the tree that all robots share."""
        shared = self.frame_prefix and name in ("tf", "tf_static")
        return f"{self.namespace}/{name}" if self.namespace and not shared else name

    def unseen_by_this_shell(self) -> str | None:
        """Why nodes that are started from this environment would not find the topics."""
        if (domain := os.environ.get("ROS_DOMAIN_ID")) and domain != str(self.domain):
            return f"ROS_DOMAIN_ID is {domain}, so your nodes will not see --ros {self.domain}."
        pinned = ["".join(each) for each in _PINNED.findall(os.environ.get("CYCLONEDDS_URI", ""))]
        if pinned and not self.interface and not {"lo", "localhost"}.intersection(pinned):
            return (
                f"CYCLONEDDS_URI holds your nodes to {pinned[0]}, where they will not see topics "
                f"on loopback. Add --ros-interface {pinned[0]}."
            )
        return None

    def __str__(self) -> str:
        return f"domain {self.domain} on {self.interface or 'loopback'}"


def ros_settings(
    domain: int | None,
    interface: str | None,
    namespace: str | None,
    frames: Sequence[str],
    frame_prefix: str | None,
    no_model: bool,
) -> RosSettings | None:
    """From the options of `run`."""
    if domain is None:
        given = {"interface": interface, "namespace": namespace, "frame": frames or None}
        given |= {"frame-prefix": frame_prefix, "no-model": "yes" if no_model else None}
        for option, value in given.items():
            if value is not None:
                raise InputError(f"--ros-{option} needs --ros DOMAIN.")
        return None
    renamed: dict[str, str] = {}
    for each in frames:
        usual, equals, name = each.partition("=")
        if not equals:
            raise InputError(f"--ros-frame: '{each}' should be OLD=NEW, such as base_link=base.")
        if renamed.setdefault(usual, name) != name:
            raise InputError(f"--ros-frame: {usual} is given two names. Keep one.")
    settings = {
        "domain": domain,
        "interface": interface,
        "namespace": None if namespace in ("", "/") else namespace,  # how ROS spells none
        "frames": renamed,
        "frame_prefix": frame_prefix or None,
        "model": not no_model,
    }
    return validate(RosSettings, settings, "--ros")
