"""A gate for CI: limits that a scorecard must clear with its whole confidence interval."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack

import numpy as np

from iris_calib._utils.display import Part, Shown
from iris_calib._utils.errors import InputError, nearest
from iris_calib._utils.files import PathLike
from iris_calib._utils.signatures import spelled_out
from iris_calib.analysis.accuracy import Accuracy, accuracy
from iris_calib.analysis.saved_report import change_since
from iris_calib.scoring.measure import Card, Data, Measuring
from iris_calib.stats.estimate import Estimate, plain
from iris_calib.stats.sample_size import labels_until
from iris_calib.stats.tables import tabulated

Outcome = Literal["passed", "failed", "too few labels", "not held out"]


@dataclass(frozen=True)
class Limit:
    """One limit and how it fared. Only "failed" says that the scorecard is shown to miss it.

    Attributes:
        figure: What is limited, such as "agreement" or "recall of no_pii".
        side: Whether the limit is a minimum or a maximum.
        limit: Its value.
        estimate: What was found, with its confidence interval.
        outcome: "passed", "failed", "too few labels" or "not held out".
        message: The outcome and its reason, in words.
        optimistic: Whether the estimate includes groups that the scorecard was tuned on.
        labels_needed: About how many labels in all would clear the limit, where that is known.
    """

    figure: str
    side: Literal["min", "max"]
    limit: float
    estimate: Estimate
    outcome: Outcome
    message: str
    optimistic: bool
    labels_needed: int | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Gate(Shown):
    """What `check` returns. It is true when every limit is cleared.

    Attributes:
        accuracy: The figures that the limits were judged on.
        checks: Each limit, and how it fared.
    """

    accuracy: Accuracy
    checks: list[Limit]

    @property
    def passed(self) -> bool:
        """Whether every limit is cleared."""
        return all(check.outcome == "passed" for check in self.checks)

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        return self.accuracy.sample.to_dict() | {
            "passed": self.passed,
            "checks": plain(self.checks),
        }

    def _parts(self) -> list[Part]:
        sample = self.accuracy.sample
        rows = [
            {"check": c.figure, "limit": _wanted(c.side, c.limit, c.estimate), "rows": c.estimate.n}
            | {"found": c.estimate}
            | {"result": f"{c.outcome} (optimistic)" if c.optimistic else c.outcome}
            for c in self.checks
        ]
        return [
            *filter(None, [sample.describe(), sample.describe_tuning()]),
            *tabulated(rows)[:1],
            *(check.message for check in self.checks if check.outcome != "passed"),
            "The check passed." if self.passed else "The check did not pass.",
        ]


@spelled_out
def check(
    data: Data,
    scorecard: Card = None,
    *,
    min_agreement: float | None = None,
    max_false_pass: float | None = None,
    max_false_fail: float | None = None,
    min_precision: Mapping[str, float] | None = None,
    min_recall: Mapping[str, float] | None = None,
    baseline: PathLike | None = None,
    max_drop: float | None = None,
    confidence: float = 0.95,
    exact: bool = False,
    **options: Unpack[Measuring],
) -> Gate:
    """Check that each limit, a share from 0 to 1, is cleared by a whole confidence interval.

    The verdict's limits are judged on out-of-fold verdicts and on groups that tuning never saw, and
    can't be cleared without any. A pass means little if the labelled rows aren't a random sample,
    or if the scorecard was edited until it passed on them.

    Args:
        data: Measurements, a DataFrame, a file or "dataset:NAME".
        scorecard: A scorecard or its file. By default the one that the data was measured with.
        min_agreement: The least share of verdicts that must agree with the labels.
        max_false_pass: The greatest share of rejected rows that may pass.
        max_false_fail: The greatest share of accepted rows that may fail.
        min_precision: The least precision of rules, by name.
        min_recall: The least recall of rules, by name.
        baseline: A report saved as JSON, to compare agreement with. It needs `max_drop`.
        max_drop: The agreement that may be lost since `baseline`.
        confidence: The level of every confidence interval.
        exact: Use Clopper-Pearson intervals for shares, in place of Wilson's.

    Example:
        >>> frame = pd.DataFrame({"judge": [0.9] * 50 + [0.1] * 50})
        >>> frame["label"] = [True] * 45 + [False] * 55
        >>> ic.check(frame, scores="judge", min_agreement=0.8).passed
        True
        >>> ic.check(frame, scores="judge", min_agreement=0.93).checks[0].outcome
        'too few labels'
    """
    if (baseline is None) != (max_drop is None):
        raise InputError(
            "--baseline and --max-drop (in Python: baseline= and max_drop=) go together: give both."
        )
    by_rule = {"precision": min_precision or {}, "recall": min_recall or {}}
    given = [min_agreement, max_false_pass, max_false_fail, max_drop]
    given += [limit for limits in by_rule.values() for limit in limits.values()]
    if all(limit is None for limit in given):
        raise InputError(
            "There is nothing to check. Give a limit, such as --min-agreement 0.8 "
            "(in Python: min_agreement=0.8)."
        )
    for limit in given:
        if limit is not None and not 0 <= limit <= 1:
            raise InputError(f"A limit is a share from 0 to 1, such as 0.8, and one is {limit:g}.")

    result = accuracy(data, scorecard, confidence=confidence, exact=exact, **options)
    sample = result.sample

    def on(rows: np.ndarray) -> list[Limit]:
        summary = sample.held_out_summary(rows)
        wanted = [
            ("agreement", "min", min_agreement, summary.agreement),
            ("false passes", "max", max_false_pass, summary.false_pass),
            ("false fails", "max", max_false_fail, summary.false_fail),
        ]
        if baseline is not None and max_drop is not None:
            change = change_since(baseline, sample, rows)
            wanted.append(("change in agreement", "min", -max_drop, change))
        return [
            _judge(figure, side, limit, found, int(rows.sum()), confidence)
            for figure, side, limit, found in wanted
            if limit is not None
        ]

    checks = on(sample.judged)
    if sample.only_optimistic:
        checks = [_unproven(limit) for limit in checks]
    elif (sample.labelled & ~sample.held_out).any():
        # The rows that lack an out-of-fold verdict may be just those that changed for the worse.
        flattered = [replace(limit, optimistic=True) for limit in on(sample.labelled)]
        checks = [max(pair, key=_gravity) for pair in zip(checks, flattered, strict=True)]
    for figure, limits in by_rule.items():
        for name, limit in limits.items():
            if name not in result.rules:
                raise InputError(f"There is no rule {name!r}. {nearest(name, result.rules)}")
            rule = result.rules[name]
            found, labels = getattr(rule, figure), rule.judged + rule.skipped
            judged = _judge(f"{figure} of {name}", "min", limit, found, labels, confidence)
            checks.append(replace(judged, optimistic=rule.optimistic))
    return Gate(result, checks)


def _judge(
    figure: str, side: Any, limit: float, found: Estimate, labels: int, confidence: float
) -> Limit:
    def clears(low: float, high: float) -> bool:
        return low >= limit if side == "min" else high <= limit

    def judged(outcome: Outcome, why: str, needed: int | None = None) -> Limit:
        said = f"{figure[0].upper()}{figure[1:]}: {found}, against {_wanted(side, limit, found)}."
        return Limit(figure, side, limit, found, outcome, f"{said} {why}", False, needed)

    if found.value is None or found.low is None or found.high is None:
        return judged("too few labels", "Too few labels: label rows that this figure rests on.")
    if clears(found.low, found.high):
        return judged("passed", "The whole confidence interval clears the limit.")
    if not clears(found.high, found.low):
        return judged(
            "failed", "The whole confidence interval misses the limit: more labels won't help."
        )
    unsure = "Too few labels to tell: the limit lies inside the confidence interval."
    if not clears(found.value, found.value):
        return judged("too few labels", f"{unsure} The estimate itself misses it.")
    needed = labels_until(clears, found, labels, confidence) if found.unit == "share" else None
    if needed:
        unsure += f" If the estimate holds, about {needed:,} labels in all would clear it."
    return judged("too few labels", unsure, needed)


def _unproven(check: Limit) -> Limit:
    """Figures from the tuning rows can show that a limit is missed, but not that it is met."""
    if check.outcome == "failed":
        return replace(check, optimistic=True)
    message = f"No held-out verdicts exist, so the limit on {check.figure} can't be cleared."
    return replace(
        check, outcome="not held out", message=message, optimistic=True, labels_needed=None
    )


def _gravity(check: Limit) -> int:
    return ("passed", "too few labels", "failed").index(check.outcome)


def _wanted(side: str, limit: float, found: Estimate) -> str:
    return f"{'at least' if side == 'min' else 'at most'} {replace(found, value=limit).point}"
