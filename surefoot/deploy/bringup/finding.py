"""What a bring-up step reports."""

from typing import NamedTuple


class Finding(NamedTuple):
    passed: bool
    text: str
