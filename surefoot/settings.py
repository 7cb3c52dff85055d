"""The base of every config section."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys and non-finite numbers."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def ordered(pair: tuple[float, float]) -> tuple[float, float]:
    """Validates a range."""
    if pair[0] > pair[1]:
        raise ValueError(f"{list(pair)} runs backwards; write [low, high]")
    return pair
