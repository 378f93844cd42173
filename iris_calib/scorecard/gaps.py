"""What a required rule could have scored, had none of its values been missing."""

import numpy as np

from iris_calib.scorecard.measurements import Measurements


def lacks(runs: Measurements, name: str) -> np.ndarray:
    """The rows with no value, and the sessions in which a step that should have one has none."""
    blank = np.isnan(runs.arrays[name])
    return blank if runs.lowest is None else blank | runs.failed[name].to_numpy(bool)


def score_bounds(runs: Measurements, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The rule's lowest and highest possible score on each row."""
    rule, values, lacking = runs.scorecard.rules[name], runs.arrays[name], lacks(runs, name)
    low, high = (np.where(lacking, end, rule.scores(values)) for end in (0.0, 1.0))
    some = lacking & ~np.isnan(values)
    if not some.any():
        return low, high
    # Only a score that runs from 0 to 1 limits what its missing steps could do to a session.
    unit = rule.scale or (
        rule.definition.ramp is None and 0 <= min(rule.ramp) <= max(rule.ramp) <= 1
    )
    known, scores = values[some], []
    share = 1.0 if runs._gaps is None else runs._gaps[name].to_numpy()[some]
    for end in (0.0, 1.0) if unit else (-np.inf, np.inf):
        if rule.aggregate == "mean":
            scores.append(rule.scores(known + share * (end - known)))
        else:
            scores.append(rule.scores(getattr(np, rule.aggregate)(known, end)))
    low[some], high[some] = np.sort(scores, axis=0)
    return low, high
