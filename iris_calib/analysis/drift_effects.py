"""What each drifted rule does to the pass rate."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from iris_calib.scorecard.profile import Histogram
from iris_calib.scorecard.verdict import Scores


def pass_rate_effects(scores: Scores, drifted: Mapping[str, Histogram]) -> dict[str, float]:
    """With the drifted rules put back as in calibration, what each one's change alone would add.

    Were the others left as they are, a judge that now passes everything would hide them all.
    """
    runs = scores.runs
    if runs.lowest is not None:
        # A veto goes by a session's worst step, which the profile doesn't hold.
        drifted = {name: then for name, then in drifted.items() if name not in scores.vetoes}
    cascade = runs.scorecard.cascade
    if cascade and np.isnan(runs.arrays[cascade.rule][~scores.deferred]).any():
        # With the others put back, rows would be deferred that the rule has no value on.
        drifted = {name: then for name, then in drifted.items() if name == cascade.rule}
    if not drifted:
        return {}
    order = np.lexsort([scores.passed, scores.score])
    restored = {name: runs.arrays[name].copy() for name in drifted}
    for seed, (name, then) in enumerate(drifted.items()):
        rows = order[scores._asked(name)[order]]
        restored[name][rows] = _restored(restored[name][rows], then, seed)

    def pass_rate(names: list[str]) -> float:
        values, failed = runs.values.copy(), runs.failed.copy()
        values[names] = pd.DataFrame({name: restored[name] for name in names}, values.index)
        failed[names] &= values[names].isna()
        return float(Scores(runs._with(values=values, failed=failed)).passed.mean())

    as_then = pass_rate(list(drifted))
    return {name: pass_rate([n for n in drifted if n != name]) - as_then for name in drifted}


def _restored(values: np.ndarray, then: Histogram, seed: int) -> np.ndarray:
    """Each value keeps its rank. Ties are broken, and blanks filled, without regard to the row."""
    # Steps of an irrational size spread evenly over the rows, with no luck to average out.
    place = np.argsort(values, kind="stable").argsort()
    luck = place * np.sqrt((seed + 1) ** 2 + 1) % 1
    known, blank = np.split(np.lexsort([luck, values]), [np.count_nonzero(~np.isnan(values))])
    wanted = round(then.ran * len(values))
    kept = known[np.sort(luck[known].argsort()[:wanted])]
    restored = np.full(len(values), np.nan)
    for rows in filter(len, [kept, blank[: max(wanted - len(known), 0)]]):
        restored[rows] = then.quantiles((np.arange(len(rows)) + 0.5) / len(rows))
    return restored
