"""A figure with its interval, or the reason why there is none."""

from collections.abc import Callable
from dataclasses import dataclass, field, is_dataclass, replace
from math import nan
from typing import Any, Literal, Self

Unit = Literal["share", "number", "points", "change"]
# Scale, format, and the sign that follows the value.
FORMATS = {
    "share": (100, ".1f", "%"),
    "number": (1, "z.3f", ""),
    "points": (100, "+z.1f", " points"),
    "change": (1, "+z.3f", ""),
}


@dataclass(frozen=True, repr=False)
class Estimate:
    """A `value` with the interval from `low` to `high`, resting on `n` rows.

    Where the figure is undefined all three are None, and `reason` says why. `unit` only bears
    on how it is written: a share in percent, a plain number, or a difference of either.
    """

    value: float | None
    low: float | None
    high: float | None
    n: int
    reason: str | None = None
    unit: Unit = field(default="share", kw_only=True, compare=False)

    @classmethod
    def undefined(cls, reason: str, n: int = 0) -> Self:
        return cls(None, None, None, n, reason)

    def above(self, limit: float) -> bool:
        """Whether the whole interval lies above `limit`."""
        return self.low is not None and self.low > limit

    def below(self, limit: float) -> bool:
        """Whether the whole interval lies below `limit`."""
        return self.high is not None and self.high < limit

    def mapped(self, rising: Callable[[float], float]) -> Self:
        """The estimate of a rising function of this figure."""
        if self.value is None or self.low is None or self.high is None:
            return self
        return replace(self, value=rising(self.value), low=rising(self.low), high=rising(self.high))

    @property
    def margins(self) -> tuple[float, float]:
        """How far the interval reaches below and above the value. NaN where undefined."""
        if self.value is None or self.low is None or self.high is None:
            return nan, nan
        return self.value - self.low, self.high - self.value

    @property
    def width(self) -> float:
        return sum(self.margins)

    @property
    def point(self) -> str:
        """The value alone, in writing."""
        if self.value is None:
            return "undefined"
        scale, spec, sign = FORMATS[self.unit]
        return f"{self.value * scale:{spec}}{sign}"

    @property
    def interval(self) -> str:
        """The interval alone, in writing."""
        if self.low is None or self.high is None:
            return ""
        scale, spec, _ = FORMATS[self.unit]
        return f"[{self.low * scale:{spec}}, {self.high * scale:{spec}}]"

    def to_dict(self) -> dict[str, Any]:
        figures = {"value": self.value, "low": self.low, "high": self.high, "n": self.n}
        return figures | ({"reason": self.reason} if self.reason else {})

    def __repr__(self) -> str:
        return f"{self.point} {self.interval or f'({self.reason})'}"


def plain(figures: Any) -> Any:
    """Results, and dicts and lists of them, as plain values for JSON."""
    if isinstance(figures, dict):
        return {name: plain(value) for name, value in figures.items()}
    if isinstance(figures, list | tuple):
        return [plain(value) for value in figures]
    if hasattr(figures, "to_dict"):
        return figures.to_dict()
    return plain(vars(figures)) if is_dataclass(figures) else figures
