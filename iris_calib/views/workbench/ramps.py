"""How a rule's ramp follows its threshold's slider."""

import numpy as np

from iris_calib.scorecard.rule import Rule


class Ramps:
    """Each ramp is shifted from where it last was put, so that sliding back restores it."""

    def __init__(self) -> None:
        self._moved: dict[str, tuple[Rule, object]] = {}

    def follow(
        self, name: str, rule: Rule, threshold: float, values: np.ndarray
    ) -> tuple[float, float]:
        """The ramp at this threshold. It stops at the ends of the rule's scale."""
        origin, last = self._moved.get(name, (rule, None))
        if last != (rule.threshold, rule.ramp):
            origin = rule
        # Whole numbers are a scale's ends. Others are a tuning's, or only what these rows reach.
        ends = [threshold, *(end for end in origin.ramp if end % 1 == 0)]
        if not np.isnan(values).all():
            ends += [np.floor(np.nanmin(values)), np.ceil(np.nanmax(values))]
        shifted = np.add(origin.ramp, threshold - origin.threshold)
        zero, one = shifted.clip(min(ends), max(ends)).round(12).tolist()
        self._moved[name] = origin, (threshold, (zero, one))
        return zero, one
