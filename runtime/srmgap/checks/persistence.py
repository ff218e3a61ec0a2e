"""A weak sign is believed once it has lasted, and a strong one sooner."""

from typing import NamedTuple

_REMEMBERED = 8  # looks: older ones fade


class Streak(NamedTuple):
    """Looks in a row that found one thing, and by how much they passed its limit."""

    looks: int = 0
    mean_margin: float = 0.0

    def with_look(self, margin: float) -> "Streak":
        looks = min(self.looks + 1, _REMEMBERED)
        return Streak(looks, self.mean_margin + (margin - self.mean_margin) / looks)

    def margin(self, luck: float) -> float:
        """Less what one look may gain by chance, which more looks share out."""
        return self.mean_margin - luck / self.looks
