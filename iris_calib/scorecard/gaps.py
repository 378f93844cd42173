"""Where a rule's value is missing, and what the rule could have scored there.

A rule has no value either because it doesn't apply to the row, or because it failed to run. By
default only a failure leaves the value `unknown`, which can leave the row undecided. A rule's
`required` setting widens that to every row that `lacks` a value, or narrows it to none.
"""

import numpy as np

from iris_calib.data.unknown import NOT_APPLICABLE
from iris_calib.rules.kind import NO_CALLS
from iris_calib.scorecard.measurements import Measurements

# If a rule has no value on a larger share of the rows than this, its blanks are taken as normal.
MOST_MISSING = 0.1


def lacks(runs: Measurements, name: str) -> np.ndarray:
    """The rows with no value, and the sessions in which a step that should have one has none.

    A row doesn't count if the data says that there is nothing to measure on it.
    """
    blank = np.isnan(runs.arrays[name])
    if blank.any():
        is_column = runs.scorecard.rules[name].column
        blank &= ~runs.skipped_for(name, [NOT_APPLICABLE if is_column else NO_CALLS])
    return blank | runs.failures[name] if runs.of_sessions else blank


def shows_every_call(runs: Measurements, name: str) -> bool:
    """Whether the rule reads the calls of chats, traces or sessions, which list them all."""
    columns = runs.source.columns or {}
    in_chat = "tool_calls" in columns and columns["tool_calls"] == columns.get("output")
    reads_calls = "tool_calls" in runs.scorecard.rules[name].definition.inputs
    return reads_calls and (in_chat or runs.source.traced or runs.of_sessions)


def missing(runs: Measurements, name: str) -> np.ndarray:
    """The rows that lack a value, except where the data shows that the agent made no call."""
    rows = lacks(runs, name)
    if shows_every_call(runs, name):
        return rows & ~runs.skipped_for(name, ["no tool_calls"])
    return rows


def failures(runs: Measurements, name: str) -> np.ndarray:
    """The rows where the rule applies and couldn't run. A blank score is such a failure."""
    failed = runs.failures[name]
    if runs.of_sessions and runs.scorecard.rules[name].column:
        # A metric needn't apply to every step. It has failed if it is blank on them all, or if
        # the data gives a reason for a blank.
        blank = np.isnan(runs.arrays[name]) if runs.gaps is None else runs.gaps[name] == 1
        explained = runs.skips[name].notna() & runs.values[name].notna()
        return failed & np.asarray(blank | explained)
    return failed


def unknown(runs: Measurements, name: str, even_if_optional: bool = False) -> np.ndarray:
    """The rows whose verdict must hold whatever the rule's value would have been."""
    required = runs.scorecard.rules[name].required
    if required is False and not even_if_optional:
        return np.zeros(len(runs), bool)
    # A deferred rule is as good as required, since the others couldn't decide its rows.
    if required or runs.scorecard.defers(name):
        return lacks(runs, name)
    return failures(runs, name)


def known_values(runs: Measurements, name: str) -> np.ndarray:
    """The rule's values, with none for a session whose blank steps leave its value unknown."""
    values = runs.arrays[name]
    return np.where(unknown(runs, name), np.nan, values) if runs.of_sessions else values


def blank_share(runs: Measurements, name: str) -> np.ndarray:
    """1 for a row with no value and else 0. For a session, the share of its steps with none."""
    blank = np.isnan(runs.arrays[name]) & missing(runs, name)
    return np.where(blank, 1.0, 0.0 if runs.gaps is None else runs.gaps[name])


def usual_reason(runs: Measurements, name: str, rows: np.ndarray) -> str | None:
    """Why the rule most often has no value on these rows."""
    reasons = runs.skips[name][rows].mode()
    # After the colon comes a Python rule's error message, which may quote the row.
    return str(reasons[0]).partition(": ")[0] if len(reasons) else None


def score_bound(runs: Measurements, name: str, lacking: np.ndarray, best: bool) -> np.ndarray:
    """The rule's best or worst possible score, where it is unknown on the `lacking` rows."""
    rule, values = runs.scorecard.rules[name], runs.arrays[name]
    bound = rule.scores(values)
    bound[np.flatnonzero(lacking)] = 1 if best else 0  # By position is quicker than by mask.
    # A session has a value and still lacks one if only some of its steps are blank.
    partly = lacking & ~np.isnan(values)
    if not partly.any():
        return bound
    # The blank steps could have any value, unless the rule's values run from 0 to 1.
    bounded = rule.scale or (
        rule.definition.ramp is None and 0 <= min(rule.ramp) <= max(rule.ramp) <= 1
    )
    known, scores = values[partly], []
    blank = 1.0 if runs.gaps is None else runs.gaps[name].to_numpy()[partly]
    for end in (0.0, 1.0) if bounded else (-np.inf, np.inf):
        if rule.aggregate == "mean":
            scores.append(rule.scores(known + blank * (end - known)))
        else:
            scores.append(rule.scores(getattr(np, rule.aggregate)(known, end)))
    bound[partly] = np.sort(scores, axis=0)[int(best)]
    return bound
