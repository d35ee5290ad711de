"""What metrics count. Add the counts of several files, then read the ratio."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Ratio:
    """
    >>> (Ratio(1, 1) + Ratio(0, 3)).value
    0.25
    """

    part: float = 0
    whole: float = 0

    def __add__(self, other: "Ratio") -> "Ratio":
        return Ratio(self.part + other.part, self.whole + other.whole)

    @property
    def value(self) -> float:
        """0 if nothing was counted."""
        return self.part / self.whole if self.whole else 0.0


@dataclass(frozen=True)
class Counts:
    """Of the `proposed`, `right` are right; of the `wanted`, `found` were found.

    `right` and `found` differ only where a metric lets several units share one match.
    """

    right: int = 0
    proposed: int = 0
    found: int = 0
    wanted: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.right + other.right,
            self.proposed + other.proposed,
            self.found + other.found,
            self.wanted + other.wanted,
        )

    @property
    def precision(self) -> float:
        return Ratio(self.right, self.proposed).value

    @property
    def recall(self) -> float:
        return Ratio(self.found, self.wanted).value

    @property
    def f1(self) -> float:
        return Ratio(2 * self.precision * self.recall, self.precision + self.recall).value
