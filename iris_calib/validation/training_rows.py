"""The rows that a fit learns from: each once, and in an order that no shuffle of a file changes."""

from dataclasses import replace

import numpy as np

from iris_calib._utils.display import listed
from iris_calib._utils.errors import InputError
from iris_calib._utils.options import option
from iris_calib.data.table import ITEM, RATING
from iris_calib.data.votes import label_question
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scoring.measure import Runs


def labelled(runs: Measurements) -> Measurements:
    """The rows with an overall label."""
    return with_any(runs, [label_question()])


def rule_rows(runs: Measurements) -> Measurements:
    """The rows with a label, overall or for a rule."""
    return with_any(runs, [label_question(), *map(label_question, runs.scorecard.rules)])


def rated_or_labelled(runs: Measurements) -> Measurements:
    return with_any(runs, [label_question(), RATING])


def without_copies(runs: Runs) -> Runs:
    """One row for each set of copies, with the labels of them all. A labelled one is preferred."""
    sets = runs.identity.copy_sets()
    sets = sets.iloc[np.argsort(np.isnan(runs.votes.labels("label"))[sets.index], kind="stable")]
    rows = np.setdiff1d(np.arange(len(runs)), sets.index[sets.duplicated()])
    # No longer copies, so that a bootstrap keeps the duplicates that it draws on purpose.
    identity = runs.identity.take(rows, distinct=True)
    return replace(runs.take(rows), identity=identity, votes=runs.votes.take(rows, merged=True))


def one_per_item(runs: Runs) -> Runs:
    """Where the data has a row for each rater, a second rater's row is the same item again."""
    return without_copies(runs) if ITEM in runs.table else runs


def with_any(runs: Measurements, questions: list[str]) -> Measurements:
    if (runs.copies >= 0).any():
        runs = without_copies(runs)
    rows = np.flatnonzero(~np.isnan([runs.votes.labels(name) for name in questions]).all(axis=0))
    return runs.take(rows[runs.keys.iloc[rows].argsort()])


def nothing_held_out(runs: Measurements, rules: list[str]) -> InputError:
    """The refusal of work that needs held-out values of rules that flatter all the rows."""
    return InputError(
        f"No figure would be held out, since these labels' groups shaped the rule {listed(rules)}: "
        "a person edited it, or the labels came after it was fitted. Label rows of other groups, "
        "or start from the scorecard before that. `tune` can still fit a verdict to these."
    )


def no_labels(runs: Measurements, purpose: str = "") -> InputError:
    """The refusal of work that needs labels, with a `purpose` such as " to tune on"."""
    known = runs.scorecard.data.reading.columns.get("label")
    where = f" The scorecard reads them from {known!r}." if known else ""
    return InputError(
        f"{runs.source.name} has no labels{purpose}.{where} Name their column with "
        f"{option('--column label=NAME')}, or label some in the workbench's Label tab. One "
        "rater's column has a role such as rater.ann, and a criterion's such as label.tone or "
        "label.tone.rater.ann. `iris-calib setup` (in Python, ic.Setup) suggests the roles."
    )
