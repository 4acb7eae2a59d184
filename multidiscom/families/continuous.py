"""A response that is measured: its latent response is itself."""

from dataclasses import dataclass

from multidiscom.families.base import Family


@dataclass(frozen=True)
class Continuous(Family):
    """A measurement."""

    name = "continuous"
    exact = True

    @property
    def declared(self) -> str:
        return self.name
