"""How many labels an interval of a wanted width takes."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from typing import Any

from iris_calib.display import Part, Shown
from iris_calib.errors import InputError
from iris_calib.scoring.measuring import Data
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.intervals import binomial_limits
from iris_calib.stats.sample import Card, Sample
from iris_calib.stats.summary import FIGURES
from iris_calib.stats.tables import tabulated

MOST_LABELS = 10**9


@dataclass(frozen=True, repr=False)
class Plan(Shown):
    """What `labels_needed` returns: the labels in all for each figure, and None if unknown."""

    width: float
    needed: dict[str, int | None]
    basis: str

    @property
    def labels(self) -> int | None:
        """The labels that agreement needs."""
        return self.needed["agreement"]

    def to_dict(self) -> dict[str, Any]:
        return {"width": self.width, "needed": self.needed, "basis": self.basis}

    def _parts(self) -> list[Part]:
        rows = [
            {"figure": FIGURES[name], "labels in all": labels or "unknown: no such row yet"}
            for name, labels in self.needed.items()
        ]
        wanted = f"For intervals {self.width * 100:g} points wide, from end to end:"
        return [wanted, *tabulated(rows), self.basis]


def labels_needed(
    data: Data | None = None,
    scorecard: Card = None,
    *,
    width: float,
    rate: float | None = None,
    confidence: float = 0.95,
) -> Plan:
    """About how many random labels make an interval `width` wide: 0.1 is ±5 points.

    With labelled data, it goes by the figures so far and by how alike a group's rows are.
    Without, it plans for independent rows and an agreement of `rate`: by default 0.5, the worst.
    """
    if not 0.001 <= width < 1:
        raise InputError(f"The width is {width:g}. Give one from 0.001 to below 1, such as 0.1.")
    if rate is not None and (data is not None or not 0 <= rate <= 1):
        raise InputError("Give either data, or a rate from 0 to 1.")

    def narrow(low: float, high: float) -> bool:
        return high - low <= width

    if data is None:
        rate = 0.5 if rate is None else rate
        basis = f"This is for independent rows and an agreement of {rate:.1%}."
        return Plan(width, {"agreement": _independent(rate, narrow, confidence)}, basis)
    sample = Sample.of(data, scorecard, confidence)
    sample.require_labels()
    summary, labels = sample.held_out_summary(sample.judged), int(sample.judged.sum())
    needed = {
        name: labels_until(narrow, getattr(summary, name), labels, confidence)
        for name in ("agreement", "false_pass", "false_fail")
    }
    basis = "This is for new rows like those so far, in new groups of the same sizes."
    return Plan(width, needed, f"{basis} {sample.describe()}")


def labels_until(
    enough: Callable[[float, float], bool], share: Estimate, labels: int, confidence: float
) -> int | None:
    """How many labels give limits that are `enough`, if `labels` of them gave this `share`."""
    if share.value is None:
        return None
    width = share.width + 1e-12
    worth = _independent(share.value, lambda low, high: high - low <= width, confidence)
    wanted = _independent(share.value, enough, confidence)
    return ceil(labels * wanted / worth) if wanted and worth else None


def _independent(rate: float, enough: Callable[[float, float], bool], level: float) -> int | None:
    sizes = range(1, MOST_LABELS)
    place = bisect_left(sizes, True, key=lambda n: enough(*binomial_limits(rate, n, level)))
    return sizes[place] if place < len(sizes) else None
