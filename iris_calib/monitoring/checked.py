"""Judging the gate's limits, for the overall verdict and for each criterion."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from iris_calib._utils.display import counted, listed
from iris_calib._utils.errors import InputError, nearest
from iris_calib.analysis.accuracy import Accuracy
from iris_calib.analysis.rule_accuracy import RuleAccuracy
from iris_calib.analysis.sample import Sample
from iris_calib.analysis.unsure import SHARES, decided_error, unsure_shares
from iris_calib.monitoring.baseline import BaselineComparison, SavedReport
from iris_calib.monitoring.criteria_limits import (
    Shares,
    by_criterion,
    on_criterion,
    unless_chance,
)
from iris_calib.monitoring.limits import Limit, Side, by_bound, by_value, unproven, worse
from iris_calib.monitoring.text_drift import drifted_texts
from iris_calib.monitoring.two_runs import RunComparison
from iris_calib.scorecard.fitted_values import fitted_names
from iris_calib.scorecard.gaps import lacks
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.agreement import FIGURES
from iris_calib.stats.binomial import one_sided
from iris_calib.stats.intervals import proportion


@dataclass(frozen=True)
class Checked:
    """A run, with whatever its limits need: labels, a saved report, or an older run."""

    scores: Scores
    accuracy: Accuracy | None
    report: SavedReport | None
    comparison: RunComparison | None
    confidence: float
    exact: bool

    def judge(
        self,
        asked: Mapping[str, Shares],
        by_rule: Mapping[str, Mapping[str, float]],
        observed: bool,
    ) -> tuple[list[Limit], list[str]]:
        """How each limit fares, and notes on that."""
        wanted, card = by_criterion(asked, self.scores.runs), self.scores.scorecard
        # These inherit the overall limit on a drop, so that no gain can hide theirs.
        guarded = [name for name, own in card.criteria.items() if own.is_set_up]
        drop = wanted[None].get("drop")
        if self.report:
            for each in card.criteria:
                if "drop" in wanted[each]:
                    self.report.about(each)  # Refuse a limit that has nothing to go by.
                elif drop is not None and each in self.report.criteria and not self.report.rows:
                    wanted[each]["drop"] = drop  # Without overall labels, theirs is the only check.
        guarded = [name for name in guarded if drop is not None and "drop" not in wanted[name]]
        checks, notes = [], []
        for name, limits in wanted.items():
            own = self._on(name)
            found = own._against_labels(limits, observed)
            found += self._rule_limits(by_rule, name) + own._on_run(limits)
            if drop is not None and name in guarded:
                drops = own._against_labels({"drop": drop}, True) + own._on_run({"drop": drop})
                found += [unless_chance(one, name, len(guarded), self.confidence) for one in drops]
            checks += [on_criterion(one, name) for one in found]
            notes += [
                note if name is None else f"On {name}: {note}"
                for note in own._notes(limits, observed)
            ]
        if self.report and (new := [name for name in guarded if name not in self.report.criteria]):
            notes.append(
                f"The baseline has no figures for {listed(new)}, so a drop there can't show."
            )
        if self.report and (gone := [n for n in self.report.criteria if n not in card.criteria]):
            notes.append(f"This scorecard lacks these criteria of the baseline: {listed(gone)}.")
        if not checks:
            raise InputError(f"The baseline has no figures to compare with. {' '.join(notes)}")
        return checks, notes

    def _on(self, criterion: str | None) -> "Checked":
        if criterion is None:
            return self
        return replace(
            self,
            scores=self.scores.criteria[criterion],
            accuracy=self.accuracy and self.accuracy.criteria[criterion],
            report=self.report and self.report.criteria.get(criterion),
            comparison=self.comparison and self.comparison.criteria[criterion],
        )

    def _since(self, limits: Mapping[str, float], observed: bool) -> BaselineComparison | None:
        if not (self.accuracy and self.report and self.report.rows and "drop" in limits):
            return None
        return BaselineComparison(self.report, self.accuracy.sample, limits["drop"], observed)

    def _against_labels(self, limits: Mapping[str, float], observed: bool) -> list[Limit]:
        if not (self.accuracy and limits):
            return []
        return _verdict_limits(self.accuracy.sample, limits, self._since(limits, observed))

    def _notes(self, limits: Mapping[str, float], observed: bool) -> list[str]:
        notes = since.notes() if (since := self._since(limits, observed)) else []
        if self.accuracy and limits.keys() & {"agreement", "false_pass"}:
            notes += _at_worst_notes(self.accuracy.sample)
        return notes

    def _on_run(self, limits: Mapping[str, float]) -> list[Limit]:
        scores, comparison, checks = self.scores, self.comparison, []
        if comparison and "drop" in limits:
            change = comparison.pass_rate.change
            drop = by_value("change in pass rate", "min", -limits["drop"], change)
            checks.append(self._unless_unfamiliar(drop, comparison))
        if "pass_rate" in limits:
            if comparison:
                rate = comparison.new_pass_rate(self.exact)
            else:
                groups = scores.runs.group_codes
                rate = proportion(scores.passed, groups, self.confidence, exact=self.exact)
            least = by_value("pass rate", "min", limits["pass_rate"], rate)
            checks.append(self._unless_unfamiliar(least))
        return checks + _share_limits(scores, limits, self.confidence, self.exact)

    def _unless_unfamiliar(self, check: Limit, since: RunComparison | None = None) -> Limit:
        """A learned rule is blind to a fault in new wording, so no limit may rest on such rows."""
        new = self.scores
        if check.outcome != "passed" or not (texts := drifted_texts(new, self.confidence)):
            return check
        doubtful = new.passed & texts.rows_in(new)
        if since:
            old, means = since.old, since.requests.means
            was, now = means(old.passed & texts.rows_in(old), doubtful)
            # A saved run has no texts, but its values show which requests got the same reply.
            fitted = fitted_names(new.scorecard)
            same = np.isclose(*means(*(run.runs.values[fitted].sum(axis=1) for run in (old, new))))
            doubtful = np.where(same, 0, np.nan_to_num(now) - was)
        assert check.estimate.value is not None
        worst = replace(check.estimate, value=check.estimate.value - doubtful.mean())
        if by_value(check.figure, check.side, check.limit, worst).outcome == "passed":
            return check
        why = (
            f"The {check.figure} is {check.estimate.point}, against {check.wanted}, but "
            f"{worst.point} without the passes of texts that are new to the learned rule. Label "
            f"some of these {texts.noun}s and tune again."
        )
        return replace(check, outcome="too few labels", message=why)

    def _rule_limits(
        self, by_rule: Mapping[str, Mapping[str, float]], criterion: str | None
    ) -> list[Limit]:
        """A rule that counts only in criteria is judged in each, against its labels."""
        if not self.accuracy:
            return []
        card = self.scores.scorecard
        in_criteria = {name for name in card.acting if not card.rules[name].acts}
        if criterion is None:
            result = self.accuracy
            names = {n: n for limits in by_rule.values() for n in limits if n not in in_criteria}
        else:
            result, acting = self.accuracy.criteria[criterion], card.criterion(criterion).acting
            own_names = card.stored_names(criterion).items()
            names = {name: own for own, name in own_names if name in in_criteria and own in acting}
        return [
            _rule_limit(result, names[name], figure, limit)
            for figure, limits in by_rule.items()
            for name, limit in limits.items()
            if name in names
        ]


def _verdict_limits(
    sample: Sample,
    limits: Mapping[str, float],
    baseline: BaselineComparison | None,
) -> list[Limit]:
    max_error = limits.get("error")
    if max_error is not None and not sample.runs.scorecard.has_review:
        raise InputError(_nothing_to_check(sample.runs.scorecard.name, "review_share"))
    passed = sample.verdicts | _false_passes_at_worst(sample)

    def on(rows: np.ndarray) -> list[Limit]:
        summary = sample.for_saved(partial(sample.summary, rows=rows), passed)
        checks, labels = [], int(rows.sum())
        for name, limit in limits.items():
            if name in FIGURES:
                side: Side = "min" if name == "agreement" else "max"
                found = getattr(summary, name)
                checks.append(
                    by_bound(FIGURES[name], side, limit, found, labels, sample.confidence)
                )
        if max_error is not None:
            level = one_sided(sample.level)
            error = decided_error(sample, rows, level, exact=True)
            figure = f"error on decided {sample.runs.noun}s"
            checks.append(by_bound(figure, "max", max_error, error, labels, level))
        return [*checks, baseline.limit(rows)] if baseline else checks

    checks = on(sample.judged)
    if sample.only_optimistic:
        return [unproven(limit) for limit in checks]
    if (sample.labelled & ~sample.held_out).any():
        on_all_rows = [replace(limit, optimistic=True) for limit in on(sample.labelled)]
        return list(map(worse, checks, on_all_rows))
    return checks


def _false_passes_at_worst(sample: Sample) -> np.ndarray:
    """The rejected rows that fail only because a value is missing, and so might have passed.

    Calibration had some blanks too, so only as many rows are taken as there are blanks beyond that.
    """
    runs, scores, profile = sample.runs, sample.scores, sample.runs.scorecard.data.profile
    rows = np.flatnonzero(sample.labelled & ~sample.accepted & scores.might_pass)
    if profile and profile.rules and all(name in profile.rules for name in scores.lacking):
        excess = 0
        for name in scores.lacking:
            blank = lacks(runs, name)[scores.asked(name)]
            excess += max(round(blank.sum() - (1 - profile.rules[name].ran) * len(blank)), 0)
        rows = rows[runs.keys.iloc[rows].argsort()][:excess]
    return np.isin(np.arange(len(runs)), rows)


def _at_worst_notes(sample: Sample) -> list[str]:
    if not (count := int((sample.judged & _false_passes_at_worst(sample)).sum())):
        return []
    rows = counted(count, f"rejected {sample.runs.noun}")
    return [f"Counted as false passes, since they fail only because a value is missing: {rows}."]


def _share_limits(
    scores: Scores, limits: Mapping[str, float], confidence: float, exact: bool
) -> list[Limit]:
    shares, checks = unsure_shares(scores, confidence, exact=exact), []
    for key, limit in limits.items():
        if key in SHARES:
            if key not in shares:
                raise InputError(_nothing_to_check(scores.scorecard.name, key))
            checks.append(by_value(f"share {SHARES[key]}", "max", limit, shares[key]))
    return checks


def _nothing_to_check(card: str, share: str) -> str:
    what, flag = ("review band", "max-error") if share == "review_share" else ("cascade", "defer")
    return f"The scorecard {card!r} has no {what} to check. Tune one with --{flag}."


def _rule_limit(result: Accuracy, name: str, figure: str, limit: float) -> Limit:
    def judge(rule: RuleAccuracy) -> Limit:
        found, labels = getattr(rule, figure), rule.judged + rule.skipped
        judged = by_bound(f"{figure} of {name}", "min", limit, found, labels, sample.confidence)
        return replace(judged, optimistic=rule.optimistic)

    if name not in result.rules:
        raise InputError(f"There is no rule {name!r}. {nearest(name, result.rules)}")
    sample, rule = result.sample, result.rules[name]
    tuned = sample.runs.scorecard.tuned
    # A scorecard with no record of its rules, as in format 1, is judged as it always was.
    if rule.optimistic and (tuned.cuts or tuned.unmoved):
        return unproven(judge(rule))
    if rule.in_sample and rule.in_sample.judged > rule.judged:
        return worse(judge(rule), judge(rule.in_sample))
    return judge(rule)
