"""What a tuned scorecard records of each fold, so that later commands give held-out figures.

This module writes and reads these fields of `Tuned`:

- `folds`: the scorecard that was tuned without each fold. These lapse once any setting is edited.
- `withheld`: the added rules that a fold must do without, because its own labels suggested them.
- `cuts` and `unmoved`: each rule's threshold without each fold, or that the labels didn't move it.
  They outlast a new weight or ramp, and lapse only for a rule whose threshold is edited.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from iris_calib._utils.hashing import hashes
from iris_calib.scorecard.fitted_values import MEASURING, damaged, record_values, rule_key
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.rule import TUNABLE, at_least
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.tuning_rows import record
from iris_calib.scorecard.verdict import Scores
from iris_calib.validation.folds import Folds

# The settings that decide where a rule fires.
FIRING = MEASURING | {"threshold", "direction"}
SIGNS = {">=": 1, "<=": -1}
# A direction, as 1 or -1, and a threshold.
Condition = tuple[int, float]


class Firing(NamedTuple):
    """Per row: a rule's value, whether it fired, in which direction, and if that is held out."""

    values: np.ndarray
    fired: np.ndarray
    sign: np.ndarray
    held_out: np.ndarray


class FoldThresholds(NamedTuple):
    """The rules whose thresholds the labels didn't move, and others' without each fold."""

    unmoved: set[str]
    by_fold: Mapping[str, Sequence[Condition]]

    def write(self, card: Scorecard) -> dict[str, Any]:
        """The fields `unmoved` and `cuts` of `Tuned`."""
        marks = {sign: mark for mark, sign in SIGNS.items()}
        keys = {name: rule_key(card, name, FIRING) for name in (*self.unmoved, *self.by_fold)}
        return {
            "unmoved": {keys[name] for name in self.unmoved},
            "cuts": {
                keys[name]: " ".join(f"{marks[s]}{float(t)}" for s, t in conditions)
                for name, conditions in self.by_fold.items()
            },
        }


def with_record(
    runs: Measurements,
    held_out: pd.Series,
    folds: Folds,
    out_of_fold: Measurements | None = None,
    /,
    **fields: Any,
) -> Scorecard:
    """The scorecard of `runs`, with the record that their labels have just shaped it.

    `runs` are the rows as `score` would measure them, and `held_out` their verdicts from `folds`.
    If rules have just been fitted, `out_of_fold` has the rows with their out-of-fold values.
    """
    card, scores = runs.scorecard, Scores(runs)
    out_of_fold = out_of_fold or scores.held_out_runs
    # No fold can do without a prompt that a person wrote for the row's group.
    judges = [name for name in card.deciding if card.rules[name].definition.alignable]
    flattered = out_of_fold.values[judges].isna() & runs.values[judges].notna()
    held_out, values = held_out.mask(flattered.any(axis=1)), record_values(runs, out_of_fold)
    tuned = record(runs, scores.passed, held_out, folds.number, held_out_values=values, **fields)
    return card.replace(name="tuned" if card.name == "default" else card.name, tuned=tuned)


def write_scorecards(card: Scorecard, fold_cards: Iterable[Scorecard]) -> tuple[str, ...]:
    """For `Tuned.folds`: a line of JSON per fold, with what differs from the saved scorecard."""
    lines = []
    for other in fold_cards:
        rules = {
            name: rule.model_dump(mode="json", include=TUNABLE)
            for name, rule in other.rules.items()
            if any(getattr(rule, key) != getattr(card.rules[name], key) for key in TUNABLE)
        }
        settings = {"threshold": other.threshold, "dimensions": dict(other.dimensions)}
        optional = {"review", "cascade", "tie_margin"}
        settings |= other.model_dump(mode="json", include=optional, exclude_none=True)
        lines.append(json.dumps(settings | {"rules": rules}, separators=(",", ":")))
    return tuple(lines)


def fold_scorecards(card: Scorecard) -> list[Scorecard]:
    """A scorecard for each value of `Scores.fold`, or none once the settings have been edited."""
    if not card.tuned.folds or not card.is_as_tuned:
        return []
    cards = []
    for line in card.tuned.folds:
        try:
            settings = json.loads(line)
            rules = {n: card.rules[n].replace(**own) for n, own in settings["rules"].items()}
            cards.append(card.replace(**settings | {"rules": card.rules | rules}))
        except (ValueError, LookupError, TypeError) as error:
            raise damaged(card) from error
    return cards


def unseen_scores(scores: Scores) -> tuple[list[Scores], np.ndarray]:
    """These scores and then each fold's, and for each row which of them never saw it, or -1."""
    cards = fold_scorecards(scores.scorecard) if scores.optimistic.any() else []
    folds = [Scores(scores.runs.with_scorecard(card)) for card in cards]
    known = (scores.fold >= 0) & (scores.fold < len(folds))
    known &= ~scores.flattered(scores.scorecard.deciding if folds else ())
    return [scores, *folds], np.select([~scores.optimistic, known], [0, scores.fold + 1], -1)


def withheld_key(rule: str, fold: Measurements) -> str:
    """For `Tuned.withheld`: says that the rule wouldn't have been added without these groups."""
    groups = fold.groups[fold.label_sample.random_sample().notna()]
    return hashes([json.dumps([rule, *sorted(set(groups))])])[0]


def without_withheld(runs: Measurements, test: np.ndarray, keep: str | None) -> Measurements:
    """The rows without the rules that were added thanks to the `test` rows, except `keep`."""
    card = runs.scorecard
    if not card.tuned.withheld:
        return runs
    fold = runs.take(test)
    names = [n for n in card.rules if n != keep and withheld_key(n, fold) in card.tuned.withheld]
    if not names or set(card.counted) <= set(names):
        return runs
    values = runs.values.assign(**dict.fromkeys(names, np.nan))
    idle = {n: card.rules[n].replace(weight=0, critical=False, required=None) for n in names}
    return replace(runs, scorecard=card.replace(rules=card.rules | idle), values=values)


def is_unmoved(card: Scorecard, name: str) -> bool:
    """Whether a rule's threshold is known to owe nothing to the labels."""
    return rule_key(card, name, FIRING) in card.tuned.unmoved


def fold_thresholds(card: Scorecard, name: str) -> list[Condition]:
    """A rule's direction and threshold for each value of `Scores.fold`, or none."""
    try:
        stored = card.tuned.cuts.get(rule_key(card, name, FIRING), "").split()
        return [(SIGNS[each[:2]], float(each[2:])) for each in stored]
    except (KeyError, ValueError):
        raise damaged(card) from None


def fires(values: np.ndarray, sign: ArrayLike, threshold: ArrayLike) -> np.ndarray:
    """Where values fail a condition, which may differ from row to row."""
    return ~at_least(values * sign, np.multiply(threshold, sign)) & ~np.isnan(values)


def held_out_firing(scores: Scores, name: str) -> Firing:
    """A rule's firings, by the fit and the threshold of the fold that held each row out."""
    card, rule = scores.scorecard, scores.scorecard.rules[name]
    runs = scores.held_out_runs if rule.definition.fit or rule.definition.alignable else scores.runs
    values, judged = runs.arrays[name], runs.judged(name)
    signs, thresholds = np.full(len(runs), rule.sign), np.full(len(runs), rule.threshold)
    held_out = ~scores.optimistic
    if held_out.all() or is_unmoved(card, name):
        held_out[:] = True
    else:
        for fold, condition in enumerate(fold_thresholds(card, name)):
            rows = scores.fold == fold
            (signs[rows], thresholds[rows]), held_out[rows] = condition, True
    held_out &= ~np.isnan(values) | np.isnan(scores.runs.arrays[name])
    return Firing(values, fires(judged, signs, thresholds), signs, held_out)
