"""Recording and recalling a fitted rule's out-of-fold values, in `Tuned.held_out_values`.

They outlast every edit of the scorecard, except one to how the rule measures.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from iris_calib._utils.errors import InputError
from iris_calib._utils.hashing import hashes
from iris_calib.rows.keys import output_keys
from iris_calib.scorecard.criteria import fitted_for
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard

# The settings that decide what a rule measures.
MEASURING = {"kind", "scale", "options", "level", "aggregate"}


def fitted_names(card: Scorecard) -> list[str]:
    """The rules that labels shape, except those fitted to a criterion, which records them."""
    return [
        name
        for name, rule in card.rules.items()
        if (rule.definition.fit or (rule.definition.alignable and name in card.tuned.shaped))
        and fitted_for(name, rule) not in card.criteria
    ]


def aligned_judges(card: Scorecard) -> set[str]:
    """Their held-out grades come from the folds' prompts, so intervals on them need `spanning`."""
    return {n for n, r in card.rules.items() if r.definition.alignable and r.definition.fit}


def record_values(runs: Measurements, out_of_fold: Measurements) -> dict[str, set[str]]:
    """For `Tuned.held_out_values`. `runs` are the same rows, as `score` would measure them."""
    card, found = runs.scorecard, {}
    for name in fitted_names(card):
        by_key, by_content = _marks(runs, name)
        marks = by_content.mask(by_content.duplicated(keep=False), by_key)
        rows = zip(marks, _output_marks(runs, name), out_of_fold.arrays[name], strict=True)
        # Rows that an earlier tuning of this very fit saw, and this one doesn't, keep their values.
        entries = _read(card, name) | {mark: (other, value) for mark, other, value in rows}
        tokens = {f"{m}:{other}={v:.6g}" for m, (other, v) in entries.items() if not np.isnan(v)}
        found[rule_key(card, name, MEASURING)] = tokens
    return found


def has_record(card: Scorecard, name: str) -> bool:
    return rule_key(card, name, MEASURING) in card.tuned.held_out_values


def recall_values(
    runs: Measurements, seen: np.ndarray, required: Mapping[str, np.ndarray]
) -> Measurements:
    """The rows, with the recorded values on those that tuning has `seen`.

    A row without one keeps its own value, unless the rule's recorded one is `required` there.
    """
    for name in fitted_names(runs.scorecard):
        by_key, by_content = _marks(runs, name)
        entries = _read(runs.scorecard, name)
        stored = {mark: value for mark, (_, value) in entries.items()}
        values = by_key.map(stored).fillna(by_content.map(stored)).to_numpy(float)
        if (seen & np.isnan(values)).any():
            by_output = {other: value for other, value in entries.values() if other}
            found = _output_marks(runs, name).map(by_output).to_numpy(float)
            values = np.where(np.isnan(values), found, values)
        rows = (seen & ~np.isnan(values)) | required.get(name, False)
        runs = with_values(runs, name, values, rows)
    return runs


def with_values(
    runs: Measurements, name: str, values: np.ndarray | float, rows: np.ndarray | bool = True
) -> Measurements:
    """With these values for a rule on some rows. They stand in for a session's worst step too."""
    parts = {
        part: frame.assign(**{name: np.where(rows, values, frame[name])})
        for part, frame in runs.matrices.items()
        if part in ("values", "lowest", "highest")
    }
    return replace(runs, **parts)


def rule_key(card: Scorecard, name: str, settings: set[str]) -> str:
    """A hash of a rule's name and some settings. What is stored under it lapses as they change."""
    values = card.rules[name].model_dump(mode="json", include=settings)
    return hashes([json.dumps([name, values], sort_keys=True)])[0]


def damaged(card: Scorecard) -> InputError:
    return InputError(f"The folds of the scorecard {card.name!r} are damaged. Tune again.")


def _read(card: Scorecard, name: str) -> dict[str, tuple[str, float]]:
    """By a row's mark, its output's mark and its value."""
    tokens = card.tuned.held_out_values.get(rule_key(card, name, MEASURING), ())
    try:
        entries = (re.split("[:=]", token) for token in tokens)
        return {mark: (other, float(value)) for mark, other, value in entries}
    except ValueError:
        raise damaged(card) from None


def _marks(runs: Measurements, name: str) -> tuple[pd.Series, pd.Series]:
    """Hashes that find a row's value again: with its key, and without, which outlasts new ids.

    Both hold the rule's own value, so that a row that has changed is no longer found.
    """
    values = runs.arrays[name]
    if runs.scorecard.rules[name].definition.alignable:  # Asked again, a model may grade otherwise.
        values = np.isnan(values) * 1.0
    said = [f"{c}:{v:.4g}" for c, v in zip(runs.contents, values, strict=True)]
    with_keys = (f"{key}:{each}" for key, each in zip(runs.keys, said, strict=True))
    return pd.Series(hashes(with_keys)), pd.Series(hashes(said))


def _output_marks(runs: Measurements, name: str) -> pd.Series:
    """Hashes of all that the rule reads but the request, or "" where that may not be unique.

    The fit still remembers an output after its request has been reworded.
    """
    reads = [column for column in runs.scorecard.rules[name].reads if column != "input"]
    if "output" not in reads:
        return pd.Series([""] * len(runs))
    outputs = output_keys(runs.table, runs.contents)
    others = runs.table.filter([column for column in reads if column != "output"])
    said = zip(outputs, *(cells.fillna("").map(str) for _, cells in others.items()), strict=True)
    known = outputs.notna().to_numpy() & ~np.isnan(runs.arrays[name])
    return pd.Series(hashes(map(str, said))).where(known, "")
