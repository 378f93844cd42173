"""Recording the rows that a tuning saw, and knowing them again under new ids or columns."""

from typing import Any

import numpy as np
import pandas as pd

from iris_calib.data.copies import FEWEST_DISTINCT, telling_numbers, telling_texts
from iris_calib.data.identity import from_text, number_keys, row_keys, shared_value_keys
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.tuned import Tuned, hashes, row_hashes

# A row is stored as its mark, a few digits that tell rows of one mark apart, its fold, and its own
# and out-of-fold verdicts.
TOKEN = r"(?P<mark>\w{12})(?P<detail>\w{4})(?P<fold>[\d-])(?P<own>[pf-])(?P<held>[pf-])"
VERDICTS = {"p": 1.0, "f": 0.0}


def record(
    runs: Measurements,
    passed: np.ndarray | None = None,
    held_out: pd.Series | None = None,
    fold: np.ndarray | None = None,
    **fields: Any,
) -> Tuned:
    """The record for the scorecard of `runs`, whose labels have just shaped it.

    `passed` are its own verdicts, and `held_out` those from the `fold` that left each row out.
    Without them, as after tuning by hand, the rows join the record that it has.
    """
    old = runs.scorecard.tuned
    known_by = old.known_by or _identifying_rules(runs)
    grouped_by = {*old.grouped_by, *runs._grouping.by} & {"input", "context"}
    groups = {*runs._declared_groups, *runs.groups}
    for name in grouped_by.intersection(runs.table):
        groups.update(shared_value_keys(runs.table[name].dropna()))
    settings = dict(old) | {"groups": old.groups | set(hashes(groups))}
    settings |= {"known_by": known_by, "grouped_by": sorted(grouped_by)}

    outcomes = pd.Series("---", runs.table.index)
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

    marks, numbers = _marks(runs, known_by), runs.values.reindex(columns=list(known_by))
    by_text = telling_texts(runs.contents)
    telling = by_text | telling_numbers(numbers)
    by_content = marks["text"].where(by_text, marks["numbers"]) + marks["detail"]
    for name, names in ("rows", by_content[telling]), ("lookalikes", marks["alike"][~telling]):
        earlier = {token[:-3]: token[-3:] for token in getattr(old, name)}
        now = dict(zip(names, outcomes[names.index], strict=True))
        # The verdicts of an earlier tuning say nothing of this one.
        merged = now | earlier if held_out is None else dict.fromkeys(earlier, "---") | now
        settings[name] = {mark + outcome for mark, outcome in merged.items()}
    return Tuned(**settings | fields)


def recognise(runs: Measurements, passed: np.ndarray) -> pd.DataFrame:
    """Per row: whether tuning has `seen` its group, its `fold` or -1, and its `held_out` verdict.

    That verdict is 1 or 0, or NaN where there is none. One that the row's own scores have since
    flipped counts as it is now.
    """
    tuned = runs.scorecard.tuned
    found = pd.DataFrame(np.nan, pd.RangeIndex(len(runs)), ["fold", "own", "held"])
    seen = np.zeros(len(runs), bool)
    if tuned.rows or tuned.lookalikes:
        tokens = _by_content(runs, tuned)
        seen = tokens["mark"].notna().to_numpy(copy=True)
        found["fold"] = pd.to_numeric(tokens["fold"], errors="coerce").astype(float)
        for name in ("own", "held"):
            found[name] = tokens[name].map(VERDICTS).astype(float)
    held_out = found["held"].where(found["own"] == passed, passed * 1.0).mask(found["held"].isna())

    names = [runs._declared_groups, runs.groups]
    names += [shared_value_keys(runs.table[n]) for n in tuned.grouped_by if n in runs.table]
    for keys in _key_spellings(runs, tuned):
        names.append(keys)
        if held_out.isna().any():
            held_out = held_out.fillna(pd.Series(_by_key(keys, passed, tuned)).mask(seen))
    every = pd.concat(names).fillna("")
    codes, distinct = every.factorize()
    seen |= pd.Index(hashes(distinct)).isin(tuned.groups)[codes].reshape(-1, len(runs)).any(axis=0)
    if not tuned.known_by and not tuned.rows:  # Format 1 let copies fall in different folds.
        held_out = held_out.mask(runs.copies.to_numpy() >= 0)
    seen = runs.groups.isin(runs.groups[seen]).to_numpy()
    fold = found["fold"].fillna(-1).astype(int)
    return pd.DataFrame({"seen": seen, "fold": fold, "held_out": held_out.where(seen)})


def _identifying_rules(runs: Measurements) -> tuple[str, ...]:
    """Score columns outlast a corrected rule, but a session may have nothing else."""
    ran = sorted(runs.values.columns[runs.values.notna().any()])
    columns = [name for name in ran if runs.scorecard.rules[name].column]
    return tuple(columns or ([] if from_text(runs.contents).any() else ran))


def _marks(runs: Measurements, known_by: tuple[str, ...]) -> pd.DataFrame:
    numbers = number_keys(runs.values.reindex(columns=list(known_by)))
    texts = runs.contents.where(from_text(runs.contents), "")
    alike = pd.Series(hashes(texts + numbers + runs.labels.astype("str").fillna("")), texts.index)
    order = np.argsort(runs.keys.to_numpy(), kind="stable")
    occurrence = alike.iloc[order].groupby(alike.to_numpy()[order]).cumcount().to_numpy()
    counts = [f"{number % 16**4:04x}" for number in occurrence[np.argsort(order)]]
    columns = {"text": texts.str[1:13], "numbers": numbers.str[:12], "detail": numbers.str[12:]}
    return pd.DataFrame(columns | {"alike": alike + np.array(counts, object)})


def _by_content(runs: Measurements, tuned: Tuned) -> pd.DataFrame:
    """The parts of each row's token, and blanks where it has none."""
    marks = _marks(runs, tuned.known_by).reset_index(drop=True)
    rows, lookalikes = (sorted(tokens) for tokens in (tuned.rows, tuned.lookalikes))
    exact, loose, alike = (
        {token[:length]: token for token in tokens}
        for tokens, length in ((rows, 16), (rows, 12), (lookalikes, 16))
    )
    tokens = pd.Series(index=marks.index, dtype=object)
    for mark in marks["text"], marks["numbers"]:
        tokens = tokens.fillna((mark + marks["detail"]).map(exact)).fillna(mark.map(loose))
    others = marks["alike"][tokens.isna() & runs.labels.notna().to_numpy()]
    if alike and _same_rows(set(alike), set(others)):
        tokens = tokens.fillna(others.map(alike))
    return tokens.astype("str").str.extract(TOKEN)


def _same_rows(stored: set[str], here: set[str]) -> bool:
    """Whether rows that can't be known one by one are, as a set, more alike than chance makes."""
    kinds, shared = len({mark[:12] for mark in stored}), len(stored & here)
    if kinds < FEWEST_DISTINCT:
        return stored == here
    if kinds > 0.9 * len(stored):  # Few repeat each other, so few fresh ones would match either.
        return shared > max(min(len(stored), len(here)) * 0.9, FEWEST_DISTINCT)
    return shared == len(stored)


def _key_spellings(runs: Measurements, tuned: Tuned) -> list[pd.Series]:
    """Format 1 has only keys, which change when the agent is named."""
    if tuned.known_by or tuned.rows or "agent" not in runs.table:
        return [runs.keys]
    return [runs.keys, row_keys(runs.table.drop(columns="agent"))]


def _by_key(keys: pd.Series, passed: np.ndarray, tuned: Tuned) -> np.ndarray:
    same, flipped = (pd.Index(row_hashes(keys, verdicts)) for verdicts in (passed, ~passed))
    passes, fails = tuned.held_out_passes, tuned.held_out_fails
    cases = [flipped.isin(passes | fails), same.isin(fails), same.isin(passes)]
    return np.select(cases, [passed * 1.0, 0.0, 1.0], np.nan)


def _letter(verdict: Any) -> str:
    return "-" if verdict is pd.NA else "p" if verdict else "f"
