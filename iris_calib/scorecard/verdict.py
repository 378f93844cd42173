"""The one definition of the verdict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import or_
from typing import Self

import numpy as np
import pandas as pd

from iris_calib._utils.display import Shown
from iris_calib.scorecard.fitted_values import fitted_names, recall_values, with_values
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.pairs import Pairs, for_single_outputs
from iris_calib.scorecard.rule import at_least
from iris_calib.scorecard.score_table import criteria_tables, score_table, share_table
from iris_calib.scorecard.scorecard import UNCALIBRATED, Scorecard
from iris_calib.scorecard.totals import CriteriaTotals, Totals
from iris_calib.scorecard.tuning_rows import recognise
from iris_calib.scorecard.unsure import ReviewBand


@dataclass(frozen=True, repr=False, eq=False)
class Scores(Shown):
    """Scores and verdicts, as arrays with an entry per row. `to_frame` gives them as a table.

    Attributes:
        runs: The measurements that are scored, with their scorecard.
        lost: By rule, the rows that have lost a value since an older run. There it is unknown,
            whatever `required` says.

    Example:
        >>> scores = ic.score(pd.DataFrame({"judge": [0.9, 0.4]}), scores="judge")
        >>> scores.score.tolist(), scores.passed.tolist()
        ([0.9, 0.4], [True, False])
        >>> scores.rule_score("judge").tolist(), scores.fired("judge").tolist()
        ([0.9, 0.4], [False, True])
        >>> scores.shares()["judge"].tolist()
        [1.0, 1.0]
        >>> scores.to_frame()[["score", "passed"]]
           score  passed
        0    0.9    True
        1    0.4   False
    """

    runs: Measurements
    lost: Mapping[str, np.ndarray] = field(default_factory=dict)
    # Each is worked out from `runs`, unless the scores that these were made from hand it down.
    _totals: Totals | None = field(default=None, kw_only=True)
    _recognised: pd.DataFrame | None = field(default=None, kw_only=True)
    _production: Self | None = field(default=None, kw_only=True)
    _taken_from: tuple[Self, np.ndarray] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        # Every call that rests on verdicts comes through here.
        if isinstance(self.runs, Pairs):
            raise for_single_outputs(self.runs.source, "This analysis")

    @property
    def scorecard(self) -> Scorecard:
        """The scorecard that gives the verdicts."""
        return self.runs.scorecard

    @property
    def caveat(self) -> str | None:
        """What to say wherever these verdicts are shown."""
        said = self.runs.source.caveat, UNCALIBRATED if self.scorecard.uncalibrated else None
        return " ".join(filter(None, said)) or None

    @cached_property
    def totals(self) -> Totals:
        """The arithmetic behind the score."""
        if self._totals:
            return self._totals
        if not self.scorecard.counted:
            parts = [own.totals for own in self.criteria.values()]
            return CriteriaTotals(self.runs, self.lost, self._no_rows(), criteria=parts)
        first = Totals(self.runs, self.lost, deferred=self._no_rows())
        if not (cascade := self.scorecard.cascade):
            return first
        deferred = cascade.reaches(*first.widest_bounds) & ~replace(self, _totals=first).blocked
        return Totals(self.runs, self.lost, deferred, before_deferring=first)

    @cached_property
    def criteria(self) -> dict[str, Self]:
        """Each criterion's own scores and verdicts."""
        if self._taken_from:
            whole, rows = self._taken_from
            return {name: own.take(rows) for name, own in whole.criteria.items()}
        found = {}
        for name in self.scorecard.criteria:
            names = self.scorecard.stored_names(name).items()
            lost = {own: self.lost[stored] for own, stored in names if stored in self.lost}
            before = self._production.criteria[name] if self._production else None
            found[name] = type(self)(self.runs.for_criterion(name), lost, _production=before)
        return found

    @property
    def failed_criteria(self) -> dict[str, np.ndarray]:
        """Where each criterion isn't passed."""
        return {name: ~own.passed for name, own in self.criteria.items()}

    @property
    def score(self) -> np.ndarray:
        """The Output Quality Score. NaN where no counted rule ran.

        If rules count only in criteria, it is the mean of the criteria's scores.
        """
        return self.totals.score

    @property
    def dimensions(self) -> dict[str, np.ndarray]:
        """The score in each dimension: the weighted mean of its rules."""
        return self.totals.dimensions | {name: own.score for name, own in self.criteria.items()}

    @cached_property
    def vetoes(self) -> dict[str, np.ndarray]:
        """Where each critical rule fired."""
        return {name: self.fired(name) for name, r in self.scorecard.rules.items() if r.critical}

    @cached_property
    def vetoed(self) -> np.ndarray:
        """Where any critical rule fired."""
        return reduce(or_, self.vetoes.values(), self._no_rows())

    @cached_property
    def undecided(self) -> np.ndarray:
        """No counted rule ran, a critical rule couldn't, or an unknown value could decide.

        These rows don't pass.
        """
        unscored = (own.undecided & self.might_pass for own in self._deciding_criteria.values())
        found = [*self.lacking.values(), *unscored]
        return reduce(or_, found, np.isnan(self.score) | self._unchecked)

    @cached_property
    def lacking(self) -> dict[str, np.ndarray]:
        """Where each rule's value is unknown, and the verdict hangs on what is missing."""
        found = {name: rows & self.might_pass for name, rows in self.totals.unknown.items()}
        for criterion, own in self._deciding_criteria.items():
            for name, rows in own.lacking.items():
                stored = self.scorecard.stored_names(criterion)[name]
                found[stored] = found.get(stored, False) | (rows & self.might_pass)
        return {name: rows for name, rows in found.items() if rows.any()}

    @cached_property
    def might_pass(self) -> np.ndarray:
        """The rows that don't pass, and could have if nothing were missing."""
        highest = self.totals.at_best
        within_reach = at_least(highest, self.scorecard.threshold) | np.isnan(highest)
        return within_reach & ~self.passed & ~self._ruled_out

    @cached_property
    def in_doubt(self) -> np.ndarray:
        """The rows whose verdict a missing value could change, even that of an optional rule."""
        threshold = self.scorecard.threshold
        at_worst, at_best = (at_least(end, threshold) for end in self.totals.widest_bounds)
        doubts = (own.in_doubt for own in self._deciding_criteria.values())
        return self.might_pass | (reduce(or_, doubts, at_best & ~at_worst) & ~self._ruled_out)

    @cached_property
    def blocked(self) -> np.ndarray:
        """A critical rule or criterion isn't passed, so that no score would pass the row."""
        unchecked = (rows for name, rows in self.totals.unknown.items() if name in self.vetoes)
        failed = (~own.passed for own in self._deciding_criteria.values())
        return reduce(or_, [*unchecked, *failed], self.vetoed | self._unchecked)

    @cached_property
    def passes_up_to(self) -> np.ndarray:
        """The highest threshold at which each row passes, and NaN where none would pass it.

        That is its score, with each unknown value taken at its worst.
        """
        return np.where(self.blocked | np.isnan(self.score), np.nan, self.totals.at_worst)

    @cached_property
    def passed(self) -> np.ndarray:
        """The score reaches the threshold, and no critical rule blocks the row."""
        return at_least(self.passes_up_to, self.scorecard.threshold)

    @cached_property
    def review(self) -> np.ndarray:
        """The rows for a person: those in the review band, the undecided and the `unfamiliar`.

        `passed` still gives the scorecard's own verdict on them. No vetoed row is among them, and
        without a band there are none.
        """
        sent = self.sent_by(band) if (band := self.scorecard.review) else self._no_rows()
        criteria = self._deciding_criteria.values()
        if not any(own.scorecard.review for own in criteria):
            return sent
        # One criterion that surely fails decides the row, whatever the doubt about another.
        decided = reduce(or_, (~own.passed & ~own.review & ~own.undecided for own in criteria))
        unsure = reduce(or_, (own.review for own in criteria), sent | self.undecided)
        return unsure & ~decided & ~self.vetoed

    @cached_property
    def unfamiliar(self) -> np.ndarray:
        """The rows whose texts are unlike those that a learned rule was fitted on."""
        found = [own.unfamiliar for own in self._deciding_criteria.values()]
        if name := self.scorecard.familiarity:
            found += [self.fired(name), self.runs.failures[name]]
        return reduce(or_, found, self._no_rows())

    @property
    def deferred(self) -> np.ndarray:
        """The rows on which the deferred rule is consulted, since the others are unsure of them."""
        return self.totals.deferred

    @cached_property
    def optimistic(self) -> np.ndarray:
        """The rows in groups that the scorecard was tuned on, or a criterion that it heeds."""
        card = self.scorecard
        seen = self._in_tuning["seen"].to_numpy() if card.tuned.groups else self._no_rows()
        criteria = self._deciding_criteria if card.counted else self.criteria
        return reduce(or_, (own.optimistic for own in criteria.values()), seen)

    @cached_property
    def fold(self) -> np.ndarray:
        """The fold of that tuning's cross-validation that left each row out, and -1 if none did."""
        if not self.scorecard.tuned.groups:
            return np.full(len(self.runs), -1)
        return self._in_tuning["fold"].to_numpy()

    @cached_property
    def held_out(self) -> pd.Series:
        """Verdicts that owe nothing to the row's own group's labels, and missing where none is.

        On rows that tuning saw, these are its cross-validated verdicts, which the scorecard
        remembers for as long as its settings stay as tuned. A row whose scores have since flipped
        its verdict counts as it is now.
        """
        verdicts = pd.Series(self.passed, self.runs.table.index, "boolean").mask(self.optimistic)
        if self.optimistic.any() and self.scorecard.is_as_tuned:
            remembered = self._in_tuning["held_out"].set_axis(verdicts.index).astype("boolean")
            verdicts[self.optimistic] = remembered[self.optimistic].array
        return verdicts

    def rule_score(self, name: str) -> np.ndarray:
        """A rule's score on each row: from 0 to 1, and NaN where the rule skipped.

        Args:
            name: The rule's name.
        """
        if self.scorecard.criteria and not self.scorecard.counted and name in self.shares():
            return self._by_criteria[1][name].to_numpy()
        return self.scorecard.rules[name].scores(self.runs.arrays[name])

    def fired(self, name: str) -> np.ndarray:
        """Where the rule ran and didn't pass.

        Args:
            name: The rule's name.
        """
        values = self.runs.judged(name)
        return ~self.scorecard.rules[name].passes(values) & ~np.isnan(values)

    def shares(self) -> pd.DataFrame:
        """Each counted rule's share of each row's score. A rule that skipped has none.

        A rule adds share × its score to the row's, and takes share × (1 − its score) from it.
        """
        return share_table(self) if self.scorecard.counted else self._by_criteria[0]

    def to_frame(self) -> pd.DataFrame:
        """A row per input row, in order, with the columns that `iris-calib score` writes."""
        return score_table(self)

    def asked(self, name: str) -> np.ndarray:
        """The rows on which a rule is consulted. Elsewhere a blank is neither fault nor drift."""
        return self.deferred if self.scorecard.defers(name) else ~self._no_rows()

    def sent_by(self, band: ReviewBand) -> np.ndarray:
        """The rows that this review band would send to a person."""
        bounds = self.totals.widest_bounds
        inside = band.reaches(*bounds)
        if band.deferred:
            inside = np.where(self.deferred, band.deferred.reaches(*bounds), inside)
        return (inside | self.undecided | self.unfamiliar) & ~self._ruled_out

    def before_deferring(self) -> Self:
        """The scores as they stand before any deferred rule is consulted."""
        return replace(self, _totals=self.totals.before_deferring or self.totals, _recognised=None)

    def out_of_fold(self, *, only: bool = False) -> Self:
        """The scores to make figures from, since a fitted rule flatters its own training rows.

        On the rows that tuning saw, such a rule has the value from a fit that left out their group.
        Where none is recorded it keeps its own value. If `only` held-out values will do, it then
        has none in the groups that shaped it.
        """
        if self._production and not only:
            return self
        card, runs = self.scorecard, self.production.runs
        if card.tuned.groups and (fitted := fitted_names(card)) and self.optimistic.any():
            required = {name: self._shaped(name) for name in fitted} if only else {}
            runs = recall_values(runs, self.optimistic, required)
        for criterion in card.criteria:
            names = card.stored_names(criterion)
            if its_own := [name for name, stored in names.items() if name != stored]:
                own = self.production.criteria[criterion]
                found = own.out_of_fold(only=only).runs.arrays
                for name in its_own:
                    runs = with_values(runs, names[name], found[name], own.optimistic)
        if runs is self.production.runs:
            return self
        recognised = self._in_tuning if card.tuned.groups else None
        return type(self)(runs, self.lost, _recognised=recognised, _production=self.production)

    def flattered(self, names: Iterable[str]) -> np.ndarray:
        """The rows whose groups shaped one of these rules, and that lack its held-out value.

        They were labelled after it was fitted, or a person has edited the judge's prompt.
        """
        own = self.production.runs.arrays
        lost = (np.isnan(self.held_out_runs.arrays[n]) & ~np.isnan(own[n]) for n in names)
        return reduce(or_, lost, self._no_rows())

    @cached_property
    def held_out_runs(self) -> Measurements:
        """The rows, with no value that their own group's labels have shaped."""
        return self.out_of_fold(only=True).runs

    def out_of_fold_like(self, earlier: Self) -> Self:
        """As `out_of_fold`, but quick if `earlier` gives that for the same values and tuning."""
        before = earlier.production
        alike = before.runs.values is self.runs.values
        if not alike or _records(before.scorecard) != _records(self.scorecard):
            return self.out_of_fold()
        if before is earlier:
            return self
        return type(self)(replace(self.runs, **earlier.runs.matrices), self.lost, _production=self)

    @property
    def production(self) -> Self:
        """Undoes `out_of_fold`. These are the rows to measure again, or to record in a tuning."""
        return self._production or self

    def take(self, rows: np.ndarray) -> Self:
        """Some of the rows. Whether tuning saw them is told from all the rows together."""
        lost = {name: lost[rows] for name, lost in self.lost.items()}
        recognised = self._in_tuning.iloc[rows] if self.scorecard.tuned.groups else None
        before = self._production.take(rows) if self._production else None
        whole = (self, rows) if self.scorecard.criteria else None
        return type(self)(
            self.runs.take(rows),
            lost,
            _recognised=recognised,
            _production=before,
            _taken_from=whole,
        )

    def relabelled(self, runs: Measurements) -> Self:
        """The scores of the same rows with other labels, without adding them up again."""
        return type(self)(runs, self.lost, _totals=self.totals)

    @cached_property
    def _in_tuning(self) -> pd.DataFrame:
        if self._recognised is not None:
            return self._recognised
        return recognise(self.production.runs, self.production.passed)

    @cached_property
    def _by_criteria(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        return criteria_tables(self)

    @cached_property
    def _unchecked(self) -> np.ndarray:
        """Where a critical rule couldn't run."""
        return reduce(or_, (self.runs.failures[name] for name in self.vetoes), self._no_rows())

    @property
    def _deciding_criteria(self) -> dict[str, Self]:
        return {name: self.criteria[name] for name in self.scorecard.deciding_criteria}

    @cached_property
    def _ruled_out(self) -> np.ndarray:
        """Where the row fails whatever its score, and whatever a missing value would have been."""
        failed = (~own.passed & ~own.might_pass for own in self._deciding_criteria.values())
        return reduce(or_, failed, self.vetoed)

    def _shaped(self, name: str) -> np.ndarray:
        """The rows whose groups shaped a fitted rule. Unless recorded, all that tuning saw."""
        return np.asarray(self._in_tuning.get(f"shaped {name}", self.optimistic))

    def _no_rows(self) -> np.ndarray:
        return np.zeros(len(self.runs), bool)


def _records(card: Scorecard) -> list[int]:
    """Tells the scorecard's records from others, without comparing all that they hold."""
    return [id(card.tuned), *(id(own.tuned) for own in card.criteria.values())]
