"""Falls per hour, and how sure such a figure is."""

from typing import NamedTuple

from scipy.special import gammaincinv


class FallRate(NamedTuple):
    """Falls in so many hours of walking. Each robot walks once, so they come independently."""

    falls: int
    hours: float

    @property
    def per_hour(self) -> float:
        return self.falls / self.hours

    def upper(self, risk: float = 0.05) -> float:
        """The rate at which as few falls have the chance `risk`: Poisson's exact bound."""
        return float(gammaincinv(self.falls + 1, 1 - risk)) / self.hours

    @property
    def text(self) -> str:
        time = f"{self.hours:.1f} hours" if self.hours >= 1 else f"{60 * self.hours:.1f} minutes"
        return f"{self.falls or 'no'} fall{'s' * (self.falls != 1)} in {time}"
