"""Recording the rows that a tuning saw with their folds and verdicts, and recalling those."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from iris_calib.data.table import RATING
from iris_calib.rows.keys import from_text
from iris_calib.rows.seen import NAME_LENGTH, SeenRows, name_groups, name_rows
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.tuned import Tuned, row_hashes

# A row's entry is its name and three characters: its fold, its own verdict and its held-out one.
FOLD, OWN, HELD_OUT = slice(-3, -2), slice(-2, -1), slice(-1, None)
NO_OUTCOME = "---"
VERDICTS = {"p": 1.0, "f": 0.0}


def record(
    runs: Measurements,
    passed: np.ndarray | None = None,
    held_out: pd.Series | None = None,
    fold: np.ndarray | None = None,
    *,
    shaping: Collection[str] = (),
    **fields: Any,
) -> Tuned:
    """The record for the scorecard of `runs`, whose labels have just shaped it.

    `passed` are its own verdicts, and `held_out` those from the `fold` that left each row out.
    Without them, as after tuning by hand, the rows join the record that it has. `shaping` names
    the judges whose prompts these rows have shaped too.
    """
    old = runs.scorecard.tuned
    known_by = old.known_by or identifying_rules(runs)
    grouped_by = sorted({*old.grouped_by, *runs.identity.grouping.by} & {"input", "context"})
    rated = old.rated if old.lookalikes else bool(runs.label_sample.given_ratings().count())
    settings = dict(old) | {"known_by": known_by, "grouped_by": grouped_by, "rated": rated}
    groups = name_groups(runs.identity, grouped_by)
    settings["groups"] = old.groups | groups

    outcomes = pd.Series(NO_OUTCOME, range(len(runs)))
    if passed is not None and held_out is not None:
        keys = np.array(row_hashes(runs.keys, passed))
        settings |= {
            "settings": runs.scorecard.fingerprint,
            "folds": (),
            "held_out_passes": keys[held_out.to_numpy(bool, na_value=False)].tolist(),
            "held_out_fails": keys[~held_out.to_numpy(bool, na_value=True)].tolist(),
        }
        folds = np.full(len(runs), -1) if fold is None else fold
        outcomes[:] = [
            f"{'-' if number < 0 else number}{_letter(own)}{_letter(held)}"
            for number, own, held in zip(folds, passed, held_out, strict=True)
        ]

    values = runs.values.reindex(columns=list(known_by))
    named = name_rows(runs.identity, values, _judgements(runs, rated))
    for field, names in zip(("rows", "lookalikes"), named, strict=True):
        before = {entry[:NAME_LENGTH]: entry[NAME_LENGTH:] for entry in getattr(old, field)}
        now = dict(zip(names, outcomes[names.index], strict=True))
        # The verdicts of an earlier tuning say nothing of this one.
        merged = now | before if held_out is None else dict.fromkeys(before, NO_OUTCOME) | now
        settings[field] = {name + outcome for name, outcome in merged.items()}
    settings["shaped"] = old.shaped | {
        judge: groups.union(*named, old.shaped.get(judge, ())) for judge in shaping
    }
    return Tuned(**settings | fields)


def recognise(runs: Measurements, passed: np.ndarray) -> pd.DataFrame:
    """Per row: whether tuning has `seen` its group, its `fold` or -1, and its `held_out` verdict.

    That verdict is 1 or 0, or NaN where there is none. One that the row's own scores have since
    flipped counts as it is now. "shaped <judge>" says whether its group shaped that prompt.
    """
    tuned = runs.scorecard.tuned
    format_1 = not tuned.known_by and not tuned.rows
    stored = SeenRows(tuned.rows, tuned.lookalikes, tuned.groups, tuned.grouped_by, format_1)
    values = runs.values.reindex(columns=list(tuned.known_by))
    wanted = runs.identity, values, _labellings(runs, tuned)
    entries, seen = stored.find(*wanted)
    shaped = {f"shaped {n}": stored.only(own).find(*wanted)[1] for n, own in tuned.shaped.items()}

    fold = pd.to_numeric(entries.str[FOLD], errors="coerce").fillna(-1).astype(int)
    own, held = (entries.str[place].map(VERDICTS).astype(float) for place in (OWN, HELD_OUT))
    held_out = held.where(own == passed, passed * 1.0).mask(held.isna())
    if len(rest := np.flatnonzero(seen & entries.isna())):
        for keys in stored.possible_keys(runs.identity):
            by_key = _held_out_by_key(keys.iloc[rest], passed[rest], tuned)
            held_out = held_out.fillna(pd.Series(by_key, rest))
    return pd.DataFrame({"seen": seen, "fold": fold, "held_out": held_out} | shaped)


def identifying_rules(runs: Measurements) -> tuple[str, ...]:
    """The rules whose values help to know the rows again.

    Score columns outlast a corrected rule, but a session may have nothing else.
    """
    # A fitted rule's values change whenever it is fitted again.
    ran = sorted(name for name in runs.ran if not runs.scorecard.rules[name].definition.fit)
    if cascade := runs.scorecard.cascade:  # Later files will have it on only some of these rows.
        ran = [name for name in ran if name != cascade.rule]
    columns = [name for name in ran if runs.scorecard.rules[name].column]
    return tuple(columns or ([] if from_text(runs.contents).any() else ran))


def _judgements(runs: Measurements, rated: bool) -> pd.Series:
    labels = runs.labels.astype("str")
    if not rated:
        return labels
    ratings = runs.label_sample.given_ratings()
    return ratings.map("{:z.5g}".format).astype("str").where(ratings.notna(), labels.array)


def _labellings(runs: Measurements, tuned: Tuned) -> list[pd.Series]:
    """A ranking is tuned on the rated rows, and all else on the rows with any label."""
    if not tuned.lookalikes:
        return []
    judgements = _judgements(runs, tuned.rated)
    any_label = runs.votes.labelled(*(name for name in runs.votes.by_question if name != RATING))
    return [judgements.fillna("").where(any_label), judgements]


def _held_out_by_key(keys: pd.Series, passed: np.ndarray, tuned: Tuned) -> np.ndarray:
    same, flipped = (
        pd.Index(row_hashes(keys.tolist(), verdicts.tolist())) for verdicts in (passed, ~passed)
    )
    passes, fails = tuned.held_out_passes, tuned.held_out_fails
    cases = [flipped.isin(passes | fails), same.isin(fails), same.isin(passes)]
    return np.select(cases, [passed * 1.0, 0.0, 1.0], np.nan)


def _letter(verdict: Any) -> str:
    return "-" if verdict is pd.NA else "p" if verdict else "f"
