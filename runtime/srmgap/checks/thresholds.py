"""One threshold for every check: each one's evidence is shifted onto the network's scale."""

from collections.abc import Iterable
from typing import NamedTuple

from srmgap.checks.base import Finding
from srmgap.model.file import Model
from srmgap.model.metadata import NETWORK
from srmgap.model.scoring import logit


class Scale(NamedTuple):
    """For pictures, or for frames."""

    threshold: float
    shifts: dict[str, float]  # logits, by check

    @classmethod
    def of(
        cls, model: Model, checks: Iterable[str], is_picture: bool, threshold: float | None
    ) -> "Scale":
        """A `threshold` of the user's moves every check's alike."""
        own = {name: model.settings(name).threshold_for(is_picture) for name in (NETWORK, *checks)}
        shifts = {name: logit(own[NETWORK]) - logit(value) for name, value in own.items()}
        return cls(own[NETWORK] if threshold is None else threshold, shifts)

    def is_hit(self, check: str, finding: Finding) -> bool:
        return finding.evidence + self.shifts[check] > logit(self.threshold)
