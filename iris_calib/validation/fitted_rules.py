"""Fitting the rules that learn from labels, so that no row's value rests on its own label.

A fitted rule flatters the rows that it was fitted on. So whatever is tuned or estimated on those
rows takes each one's value from a fit that left out its group.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from iris_calib._utils.errors import InputError
from iris_calib.data.table import SIDE, Table
from iris_calib.rules.batch import Allowed, Batch
from iris_calib.rules.kind import FITTED, Examples, Measured
from iris_calib.rules.learned.rule import LEARNED
from iris_calib.scorecard.fitted_values import with_values
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.rule import Rule
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.running import run_on_sessions, run_rules
from iris_calib.sessions.hierarchy import SESSION
from iris_calib.sessions.joining import join_steps
from iris_calib.validation.comparisons import sampling_weights
from iris_calib.validation.folds import Folds

# People's judgements of the rows at some positions, from 0 (bad) to 1 (good), or NaN.
Targets = Callable[[Measurements, np.ndarray | slice], np.ndarray]


class Fitter:
    """Fits rules to parts of the rows that people judged.

    Nested folds ask for the same fit again and again, so each is made once. All fits share one
    batch, and with it whatever a rule derives from the texts. So do fitters of the same rows
    that are given the same `batches`.
    """

    def __init__(
        self,
        all_rows: Measurements,
        judged: Measurements,
        targets: Targets,
        allowed: Allowed,
        batches: dict[Hashable, Batch] | None = None,
    ) -> None:
        self._start, self._targets, self._allowed = Scores(all_rows), targets, allowed
        repeated = judged.table.index.duplicated()
        self.judged = judged.take(~repeated) if repeated.any() else judged
        self._groups = self.judged.group_codes
        self._batches = {} if batches is None else batches
        self._rows = self.judged.table.index.to_numpy().tobytes()
        self._fits: dict[Hashable, Rule] = {}
        self._results: dict[str, _Results] = {}

    def fit(
        self,
        runs: Measurements,
        names: Sequence[str],
        training: Measurements,
        folds: Folds,
        waiting: Sequence[str] = (),
    ) -> Measurements:
        """`runs` with these rules fitted anew to the `training` rows, which lie in `folds`.

        Its scorecard holds the fit to all the training rows. Rows in their groups get out-of-fold
        values, and the other rows get that fit's own. A `waiting` rule skips rows nobody judged.
        """
        card, rows = runs.scorecard, self.positions(training)
        fold_of = pd.Series(folds.number, training.groups).groupby(level=0).first()
        fold = fold_of.reindex(runs.groups, fill_value=-1).to_numpy()
        final = {}
        for name in names:
            if is_frozen(runs, name):
                runs = self._copied(runs, name, self._start.out_of_fold().runs)
                continue
            fits = {
                number: self.fitted(card.rules[name], rows[folds.number != number])
                for number in {-1, *fold}
            }
            wanted = np.where(self.positions(runs) < 0, np.nan, fold) if name in waiting else fold
            runs, final[name] = self._measure(runs, name, fits, wanted), fits[-1]
        return runs.with_scorecard(card.replace(rules=card.rules | final))

    def measured(self, runs: Measurements, card: Scorecard, names: Sequence[str]) -> Measurements:
        """`runs` under this scorecard, with these rules' own values for the out-of-fold ones."""
        for name in (name for name in names if name in card.rules):
            if is_frozen(runs, name):
                runs = self._copied(runs, name, self._start.runs)
            else:
                runs = self._measure(runs, name, {0: card.rules[name]}, np.zeros(len(runs), int))
        return runs.with_scorecard(card)

    def flattered(self, runs: Measurements, names: Sequence[str]) -> np.ndarray:
        """Where one of these rules can't be fitted again, and has no held-out value."""
        start = self._start
        rows = start.flattered(name for name in names if is_frozen(runs, name))
        return runs.table.index.isin(start.runs.table.index[rows])

    def held_out(self, runs: Measurements, names: Sequence[str]) -> Measurements:
        """`runs`, as `fit` gave them, without the values that are `flattered`."""
        for name in names:
            runs = with_values(runs, name, np.nan, self.flattered(runs, [name]))
        return runs

    def targets(self, runs: Measurements) -> np.ndarray:
        return self._targets(runs, slice(None))

    def positions(self, runs: Measurements) -> np.ndarray:
        """Where each of these rows is among the judged ones, or -1."""
        return self.judged.table.index.get_indexer(runs.table.index)

    def fitted(self, rule: Rule, rows: np.ndarray) -> Rule:
        """The rule as fitted to the judged rows at these positions."""
        # What an earlier fit learned may come from any row's label, so this one mustn't see it.
        options = {key: value for key, value in rule.options.items() if key != FITTED}
        rule = rule.replace(options=options)
        if (key := (rule.model_dump_json(), rows.tobytes())) not in self._fits:
            examples = self._examples(rule, rows)
            if rule.definition.fit and len(np.unique(examples.targets)) > 1:
                column = filter(None, [rule.column])
                options[FITTED] = rule.definition.fit(examples, *column, **options)
            self._fits[key] = rule.replace(options=options)
        return self._fits[key]

    def values(self, rule: Rule) -> np.ndarray:
        """A fitted rule's value on each judged row. It must take a session as one row."""
        return self._on_judged(rule).values

    def batch(self, rule: Rule) -> Batch:
        """The judged rows as the rule reads them. A session's steps are joined into one row."""
        judged = self.judged
        if (key := (self._rows, judged.steps and rule.reads)) not in self._batches:
            frame = judged.table
            if judged.steps:
                hierarchy = judged.steps.hierarchy
                steps = np.flatnonzero(np.isin(hierarchy.session, frame.index))
                joined = join_steps(hierarchy, SESSION, [rule], steps).frame
                frame = joined.set_axis(hierarchy.session[joined.index]).loc[frame.index]
            self._batches[key] = Batch(frame, judged.source.name, self._allowed)
        return self._batches[key]

    def _examples(self, rule: Rule, rows: np.ndarray) -> Examples:
        if paired := SIDE in self.judged.table:  # A resample may have parted each pair's outputs.
            first = rows[rows % 2 == 0]
            rows = np.column_stack([first, first + 1]).ravel()
        judged, targets = self.judged, self._targets(self.judged, rows)
        rows, targets = rows[~np.isnan(targets)], targets[~np.isnan(targets)]
        if judged.steps and self._reads_steps(rule):  # Each step gets its session's target.
            hierarchy, sessions = judged.steps.hierarchy, judged.table.index[rows]
            steps, _ = pd.Index(hierarchy.session).get_indexer_non_unique(sessions)
            sizes = np.bincount(hierarchy.session)[sessions]
            rows, targets, frame = rows.repeat(sizes), targets.repeat(sizes), hierarchy.frame
            if rule.column in hierarchy.metrics:  # In a long table, a rule's column is a metric.
                frame = frame.assign(**{rule.column: hierarchy.column(rule.column)})
            whole, places = Batch(frame, judged.source.name, self._allowed), steps
        else:
            whole, places = self.batch(rule), rows
        groups = pd.factorize(self._groups[rows])[0]
        return Examples(whole, places, targets, sampling_weights(judged)[rows], groups, paired)

    def _reads_steps(self, rule: Rule) -> bool:
        whole_sessions = rule.definition.across_steps and rule.level in (None, "session")
        return self.judged.of_sessions and not whole_sessions

    def _measure(
        self, runs: Measurements, name: str, fits: dict[int, Rule], fold: np.ndarray
    ) -> Measurements:
        """`runs` with what each fit measures on the rows of its fold. No other rule is run."""
        places = self.positions(runs)
        shared = (places >= 0) & (not self._reads_steps(runs.scorecard.rules[name]))
        results = _Results.of(Measured(np.full(len(runs), np.nan)))
        for number, rule in fits.items():
            if (rows := (fold == number) & shared).any():
                for part, found in zip(results, self._on_judged(rule), strict=True):
                    part[rows] = found[places[rows]]
        runs = results.as_rule(runs, name)
        for number, rule in fits.items():
            if (rows := (fold == number) & ~shared).any():
                runs = runs.with_measured(name, rows, self._run(runs, name, rule, rows))
        return runs

    def _on_judged(self, rule: Rule) -> "_Results":
        key = rule.model_dump_json(include={"kind", "column", "options"})
        if key not in self._results:
            self._results[key] = _Results.of(rule.measure(self.batch(rule)))
        return self._results[key]

    def _run(self, runs: Measurements, name: str, rule: Rule, rows: np.ndarray) -> Measurements:
        card = Scorecard(rules={name: rule.replace(weight=1)})
        if runs.steps:
            sessions = run_on_sessions(runs.steps.hierarchy, card, self._allowed)
            return sessions.take(runs.table.index[rows])
        table = Table(runs.table[rows], runs.source)
        return run_rules(table, card, allowed=self._allowed, quiet=True)

    @staticmethod
    def _copied(runs: Measurements, name: str, source: Measurements) -> Measurements:
        rows = source.take(source.table.index.get_indexer(runs.table.index))
        return runs.with_measured(name, np.ones(len(runs), bool), rows)


def is_frozen(runs: Measurements, name: str) -> bool:
    """Whether a rule must stay as it was fitted, since these rows lack what it was fitted to.

    Saved measurements have no texts, and single outputs have no preferences. A judge's prompt is
    for `align` alone to change.
    """
    rule = runs.scorecard.rules[name]
    if rule.definition.alignable:
        return True
    if rule.kind == LEARNED and rule.options.get(FITTED, {}).get("paired"):
        return SIDE not in runs.table or runs.source.texts_dropped
    lacks_texts = runs.source.texts_dropped and rule.column not in runs.table
    frozen = lacks_texts or (runs.of_sessions and not runs.steps)
    if frozen and FITTED not in rule.options:
        raise InputError(
            f"{runs.source.path} holds only measurements, and {name} must be fitted to the data "
            "itself. Tune on the original data."
        )
    return frozen


class _Results(NamedTuple):
    """A rule's column in the matrices of `Measurements`, as plain arrays."""

    values: np.ndarray
    skips: np.ndarray
    failed: np.ndarray

    @classmethod
    def of(cls, measured: Measured) -> Self:
        reasons = np.full(len(measured.values), None, object)
        for reason, rows in measured.skips.items():
            reasons[rows] = reason
        return cls(measured.values, reasons, measured.failed)

    def as_rule(self, runs: Measurements, name: str) -> Measurements:
        # A session that is read as one row has one value, which is also its lowest and highest.
        columns = dict.fromkeys(["values", "lowest", "highest"], self.values)
        columns |= {"failed": self.failed, "gaps": self.failed.astype(float)}
        skips = pd.Categorical(pd.array(self.skips, "str"))
        matrices = {
            part: frame.assign(**{name: columns.get(part, skips)})
            for part, frame in runs.matrices.items()
        }
        return replace(runs, **matrices)
