"""Two runs of the same requests under one scorecard. No labels are needed."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd

from iris_calib._utils.display import listed
from iris_calib.analysis.by_criterion import ByCriterion
from iris_calib.analysis.unsure import unsure_rows
from iris_calib.data.table import ids
from iris_calib.monitoring.loading import load_runs
from iris_calib.monitoring.pairing import Requests, match_requests
from iris_calib.monitoring.text_drift import text_warnings
from iris_calib.scorecard.gaps import blank_share, unknown
from iris_calib.scorecard.ranges import require_ramps
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.departures import Departures
from iris_calib.scoring.measure import Card, Data, Measuring
from iris_calib.stats.binomial import tail_of
from iris_calib.stats.clusters import totals
from iris_calib.stats.estimate import Estimate, figures_of, plain
from iris_calib.stats.intervals import difference, mean, share_of
from iris_calib.tuning.profiling import profile_of


@dataclass(frozen=True)
class Paired:
    """A figure in both runs, on the same requests. Each counts once, however often it was tried."""

    old: Estimate
    new: Estimate
    change: Estimate


@dataclass(frozen=True)
class RuleChange:
    """One rule in both runs.

    Attributes:
        fired: The share of rows on which it fired, among those where it ran both times.
        score: Its mean score on those rows.
        went_blank: On how many rows it ran in the old run and not in the new.
    """

    fired: Paired
    score: Paired
    went_blank: int


@dataclass(frozen=True, repr=False, eq=False)
class RunComparison(ByCriterion):
    """What `compare` returns with `against`. The old run's rows are the test suite.

    Attributes:
        old: The old run's scores.
        new: The new run's. A value that it has lost since the old run counts at its worst.
        confidence: The level of every confidence interval.
    """

    old: Scores
    new: Scores
    confidence: float
    requests: Requests = field(repr=False)

    @classmethod
    def of(
        cls, data: Data, against: Data, card: Card, confidence: float, **options: Unpack[Measuring]
    ) -> Self:
        tail_of(confidence)
        old, new = map(Scores, load_runs(against, data, card, **options))
        require_ramps(old.runs)
        require_ramps(new.runs)
        requests = match_requests(old, new)
        return cls(old, Scores(new.runs, _lost(old, new, requests)), confidence, requests)

    @cached_property
    def criteria(self) -> dict[str, Self]:
        """The same result for each criterion, on the same pairs of rows."""
        old, new = self.old.criteria, self.new.criteria
        return {name: replace(self, old=old[name], new=new[name]) for name in new}

    @cached_property
    def pass_rate(self) -> Paired:
        """The pass rates of the old run's requests. One that the new run lacks fails there."""
        was, now = self.requests.means(self._passed_before, self.new.passed)
        return self._compared(was, np.nan_to_num(now), shares=True)

    def new_pass_rate(self, exact: bool) -> Estimate:
        """Of the old run's requests, with missing ones failing, and of the rows added since."""
        requests, added = self.requests, self.requests.new < 0
        rates = np.nan_to_num(requests.means(self.old.passed, self.new.passed)[1])
        groups = requests.groups.max() + 1 + self.new.runs.groups[added].factorize()[0]
        sums = totals(np.append(rates, self.new.passed[added]), np.append(requests.groups, groups))
        return share_of(*sums, self.confidence, exact=exact)

    @cached_property
    def mean_score(self) -> Paired:
        """The mean scores of the requests that have a score in both runs."""
        lost = np.any(list(self.new.lost.values()), axis=0)
        at_worst = np.where(lost, self.new.totals.at_worst, self.new.score)
        return self._paired(self.old.score, at_worst)

    @cached_property
    def unsure(self) -> dict[str, Paired]:
        """The `review_share` and `deferred_share` of the rows in both runs, if there are such."""
        old, new = unsure_rows(self.old, self.new.scorecard), unsure_rows(self.new)
        return {key: self._paired(old[key], new[key], shares=True) for key in new}

    @cached_property
    def rules(self) -> dict[str, RuleChange]:
        """Each rule that ran in the old run."""
        found = {}
        for name, values in self.old.runs.arrays.items():
            if np.isnan(values).all():
                continue
            was, now = (
                np.where(np.isnan(side.runs.arrays[name]), np.nan, side.fired(name))
                for side in (self.old, self.new)
            )
            found[name] = RuleChange(
                self._paired(was, now, shares=True),
                self._paired(self.old.rule_score(name), self.new.rule_score(name)),
                int(_went_blank(self.old, self.new, self.requests, name).sum()),
            )
        return found

    @property
    def excused(self) -> int:
        """How many old rows count as passing, since they only lacked a value that is now there."""
        return int((self._passed_before & ~self.old.passed).sum())

    @property
    def shortened(self) -> int:
        """How many sessions have fewer steps than they had in the old run."""
        if not (self.old.runs.steps and self.new.runs.steps):
            return 0
        had, has = self.requests.means(_count_steps(self.old), _count_steps(self.new))
        return int((has < had).sum())

    @cached_property
    def broke(self) -> pd.DataFrame:
        """The rows that passed and now don't, with the rules behind that. The worst come first."""
        return self._flipped(passes=False)

    @cached_property
    def fixed(self) -> pd.DataFrame:
        """The rows that didn't pass and now do."""
        return self._flipped(passes=True)

    @cached_property
    def warnings(self) -> list[str]:
        """Where the new run is grossly unlike calibration or, without a profile, the old run."""
        runs = self.new.runs
        if runs.scorecard.data.profile:
            departures = Departures.of(runs).messages(runs.source.name)
            return departures + text_warnings(self.new, self.confidence)
        profile = profile_of(self.old.runs, runs.scorecard)
        return Departures.of(runs, profile).messages(runs.source.name, "the old run")

    @property
    def missing(self) -> list[str]:
        """The ids of the old rows that the new run lacks."""
        return ids(self.old.runs.table[~np.isin(self.requests.old, self.requests.new)]).tolist()

    @property
    def added(self) -> list[str]:
        """The ids of the new rows that the old run lacks. They are in none of the figures."""
        return ids(self.new.runs.table[self.requests.new < 0]).tolist()

    def to_frame(self) -> pd.DataFrame:
        """The rows that broke, and then those that were fixed, as the column `change` says."""
        flips = [self.broke.assign(change="broke"), self.fixed.assign(change="fixed")]
        return self._with_criteria_rows(pd.concat(flips, ignore_index=True))

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        about = {"old": _about(self.old), "new": _about(self.new), "confidence": self.confidence}
        figures = figures_of(self, "warnings", "pass_rate", "mean_score", "rules")
        rows = figures_of(self, "broke", "fixed", "missing", "added")
        rows |= self._criteria_figures()
        return about | {"paired_by": self.requests.by} | figures | plain(self.unsure) | rows

    @cached_property
    def _passed_before(self) -> np.ndarray:
        """An old row passes if it failed only because it lacked a value that is now there.

        Otherwise the end of an outage would hide a regression.
        """
        old, requests = self.old, self.requests
        regained = np.zeros(len(old.runs), bool)
        for name, rows in old.lacking.items():
            was, now = requests.means(unknown(old.runs, name), unknown(self.new.runs, name))
            regained |= rows & (now < was - 1e-9)[requests.old]
        return old.passed | regained

    @cached_property
    def _partners(self) -> tuple[np.ndarray, np.ndarray]:
        return self.requests.partners(self.old, self.new)

    def _paired(self, old: np.ndarray, new: np.ndarray, shares: bool = False) -> Paired:
        """From a value for each row of either run."""
        return self._compared(*self.requests.means(old, new), shares)

    def _compared(self, old: np.ndarray, new: np.ndarray, shares: bool) -> Paired:
        """From two values for each request."""
        requests, both = self.requests, ~np.isnan(old + new)
        if not both.any():
            undefined = Estimate.undefined(f"no {self.new.runs.noun} has a value in both runs")
            return Paired(undefined, undefined, undefined)
        groups, alike = requests.groups[both], requests.alike[both]
        # Copies within a group mustn't narrow the interval, so take the wider of the two.
        nested = requests.groups.max() < requests.alike.max() < len(both) - 1
        found = [
            _estimates(old[both], new[both], clusters, self.confidence, shares)
            for clusters in ([groups, alike] if nested else [groups])
        ]
        return Paired(*(max(each, key=lambda e: e.width) for each in zip(*found, strict=True)))

    def _flipped(self, passes: bool) -> pd.DataFrame:
        old, new = self._partners
        flipped = (self._passed_before[old] != passes) & (self.new.passed[new] == passes)
        old, new = old[flipped], new[flipped]
        sides = (self.new, new, self.old, old) if passes else (self.old, old, self.new, new)
        frame = pd.DataFrame(
            {
                "id": ids(self.new.runs.table.iloc[new]).to_numpy(),
                "old.id": ids(self.old.runs.table.iloc[old]).to_numpy(),
                "old.score": self.old.score[old],
                "new.score": self.new.score[new],
                "new.undecided": self.new.undecided[new],
                "rules": _rules_behind(*sides),
            }
        )
        return frame.sort_values(["new.score", "id"], na_position="first", ignore_index=True)


def _about(scores: Scores) -> dict[str, Any]:
    runs = scores.runs
    return {"source": runs.source.name, "rows": len(runs), "undecided": int(scores.undecided.sum())}


def _went_blank(old: Scores, new: Scores, requests: Requests, name: str) -> np.ndarray:
    """The new rows that lack a rule's value, where their request has more blanks than it had."""
    before, after = (blank_share(side.runs, name) * side.asked(name) for side in (old, new))
    was, now = requests.means(before, after)
    more = now > was + 1e-9
    if (before_steps := old.runs.steps) and (after_steps := new.runs.steps):
        # A session may have more or fewer steps. It has lost a value if a blank took its place.
        first, second = before_steps.metrics[name], after_steps.metrics[name]
        had, has = requests.means(_count_steps(old, first.rows), _count_steps(new, second.rows))
        were_blank, are_blank = requests.means(
            _count_steps(old, first.failures), _count_steps(new, second.failures)
        )
        more &= (has < had) & ((are_blank > were_blank) | (has == 0))
    return np.append(more, False)[requests.new] & (after > 0)


def _count_steps(scores: Scores, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """How many of these steps each session has."""
    assert scores.runs.steps
    hierarchy = scores.runs.steps.hierarchy
    counts = np.bincount(hierarchy.session[rows], minlength=len(hierarchy.sessions))
    return counts[scores.runs.table.index]


def _lost(old: Scores, new: Scores, requests: Requests) -> dict[str, np.ndarray]:
    gappy = (name for name in new.scorecard.deciding if blank_share(new.runs, name).any())
    found = {name: _went_blank(old, new, requests, name) for name in gappy}
    return {name: rows for name, rows in found.items() if rows.any()}


def _estimates(
    old: np.ndarray, new: np.ndarray, groups: np.ndarray, confidence: float, shares: bool
) -> tuple[Estimate, Estimate, Estimate]:
    if not shares:
        was, now = (mean(side, groups, confidence) for side in (old, new))
        return was, now, difference(new, old, groups, confidence)
    was, now = (share_of(*totals(side, groups), confidence) for side in (old, new))
    if np.isin([old, new], (0, 1)).all():
        old, new = old.astype(bool), new.astype(bool)
    return was, now, replace(difference(new, old, groups, confidence), unit="points")


def _rules_behind(good: Scores, passing: np.ndarray, bad: Scores, failing: np.ndarray) -> list[str]:
    """For each pair, the rules that fire or are blank only where it fails, or else lose most.

    A criterion that decides the verdict stands for its rules.
    """
    card, reasons, losses = good.scorecard, {}, {}
    for name in card.deciding_criteria:
        reasons[f"criterion {name}"] = ~bad.criteria[name].passed[failing]
        losses[f"criterion {name}"] = np.zeros(len(failing))
    for name, rule in card.rules.items():
        if not rule.acts:
            continue
        lost = good.totals.rule_score(name)[passing] - bad.totals.rule_score(name)[failing]
        asked, ran = bad.asked(name)[failing], ~np.isnan(good.runs.arrays[name][passing])
        reasons[name] = asked & bad.fired(name)[failing] & ~good.fired(name)[passing]
        blank = np.isnan(bad.runs.arrays[name]) | bad.lacking.get(name, False)
        reasons[f"{name} (blank)"] = asked & ran & blank[failing]
        losses[name] = np.nan_to_num(lost) * rule.weight
    names, flags = np.array(list(reasons)), np.transpose(list(reasons.values()))
    most = np.array(list(losses))[np.argmax(list(losses.values()), axis=0)]
    return [listed(names[row].tolist()) or str(name) for row, name in zip(flags, most, strict=True)]
