"""Scores and pass rates by agent, time or any column, and what people would have passed."""

from dataclasses import dataclass
from typing import Any, Self, Unpack

import pandas as pd

from iris_calib._utils.display import Heading, Part, Shown
from iris_calib._utils.errors import InputError
from iris_calib._utils.signatures import spelled_out
from iris_calib.analysis.contrasts import MOST_COMPARED, Contrast, contrasts
from iris_calib.analysis.sample import THIN, Sample
from iris_calib.analysis.slices import By, is_period, names_of, slices
from iris_calib.analysis.trend import ALL, Decline, declines
from iris_calib.scoring.measure import Card, Data, Measuring
from iris_calib.stats.corrected import corrected_rate
from iris_calib.stats.estimate import Estimate, plain
from iris_calib.stats.intervals import mean, proportion
from iris_calib.stats.tables import flattened, tabulated


@spelled_out
def rates(
    data: Data,
    scorecard: Card = None,
    *,
    by: By = None,
    confidence: float = 0.95,
    **options: Unpack[Measuring],
) -> "Rates":
    """Give the mean score, the pass rate, and the pass rate corrected by random labels.

    Args:
        data: Measurements, a DataFrame, a file or "dataset:NAME". It needs no labels.
        scorecard: By default the one that the data was measured with.
        by: One or more columns, or "day", "week" or "month". A column's values are compared with
            each other, and periods are watched for a decline.
        confidence: The level of every interval. The rest is the chance of a false alarm.
    """
    sample = Sample.of(data, scorecard, confidence, **options)
    result = Rates.of(sample, by)
    sample.warn_of_few_groups()
    return result


@dataclass(frozen=True)
class Rate:
    """One slice. `labelled_pass_rate` is from its labels alone, to set beside the corrected one."""

    slice: str
    rows: int
    labelled: int
    undecided: int
    thin: bool
    mean_score: Estimate
    pass_rate: Estimate
    corrected_pass_rate: Estimate
    labelled_pass_rate: Estimate
    dimensions: dict[str, Estimate]

    @classmethod
    def of(cls, name: str, sample: Sample) -> Self:
        scores, groups, level, known = (
            sample.scores,
            sample.groups,
            sample.confidence,
            sample.labelled,
        )
        alone = corrected = proportion(
            sample.accepted[known], groups[known], level, if_empty="no row is labelled at random"
        )
        if sample.held_out.any():
            # Tuning remembers held-out verdicts only, so the score may help only where it's unseen.
            score = None if scores.optimistic[sample.held_out].any() else scores.score
            helped = corrected_rate(
                sample.accepted, sample.held_out, sample.verdicts, groups, level, score
            )
            corrected = min(alone, helped, key=lambda estimate: estimate.width)
        return cls(
            name,
            rows=len(sample.runs),
            labelled=int(known.sum()),
            undecided=int(scores.undecided.sum()),
            thin=sample.thin(),
            mean_score=mean(scores.score, groups, level, if_empty="no counted rule ran"),
            pass_rate=proportion(scores.passed, groups, level),
            corrected_pass_rate=corrected,
            labelled_pass_rate=alone,
            dimensions={
                dimension: mean(values, groups, level, if_empty="none of its rules ran")
                for dimension, values in scores.dimensions.items()
            },
        )


@dataclass(frozen=True, repr=False, eq=False)
class Rates(Shown):
    """What `rates` returns. `rates` maps each slice to its figures, and is "all" without `by`."""

    sample: Sample
    by: list[str]
    period: str | None
    overall: Rate
    rates: dict[str, Rate]
    comparisons: list[Contrast]
    declines: list[Decline]

    @classmethod
    def of(cls, sample: Sample, by: By) -> Self:
        runs, names, overall = sample.runs, names_of(by), Rate.of("all", sample)
        if not names:
            return cls(sample, [], None, overall, {"all": overall}, [], [])
        periods = [name for name in names if is_period(runs, name)]
        if len(periods) > 1:
            raise InputError(f"Slice by one period, not by {' and '.join(periods)}.")
        columns = [name for name in names if name not in periods]
        names = columns + periods
        parts = {name: sample.take(rows) for name, rows in slices(runs, names).items()}
        figures = {name: Rate.of(name, part) for name, part in parts.items()}
        if not periods:
            return cls(sample, names, None, overall, figures, contrasts(parts), [])
        (period,) = periods
        found = declines(sample, period, columns or ["agent"] * ("agent" in runs.table))
        return cls(sample, names, period, overall, figures, [], found)

    def series(self) -> dict[str, dict[str, Rate]]:
        """Rates over time: for each slice of the other columns, its figures by period."""
        found: dict[str, dict[str, Rate]] = {}
        for title, rate in self.rates.items():
            name, _, period = title.rpartition(" / ")
            found.setdefault(name or ALL, {})[period] = rate
        return found

    def to_dict(self) -> dict[str, Any]:
        figures = {"by": self.by, "overall": self.overall, "rates": list(self.rates.values())}
        more = {"comparisons": self.comparisons, "declines": self.declines}
        return self.sample.to_dict() | plain(figures | more)

    def to_frame(self) -> pd.DataFrame:
        """A row per slice, with each estimate's value, limits and rows as plain numbers."""
        return flattened(
            {name: cell for name, cell in vars(rate).items() if name != "dimensions"}
            | {f"dimension.{name}": score for name, score in rate.dimensions.items()}
            for rate in self.rates.values()
        )

    def rate_parts(self) -> list[Part]:
        rows = [
            {self._heading: rate.slice, "rows": rate.rows, "undecided": rate.undecided or ""}
            | {"mean score": rate.mean_score, "pass rate": rate.pass_rate}
            | {"labelled": rate.labelled or ""}
            | {"corrected pass rate": rate.corrected_pass_rate if rate.labelled else ""}
            | {"note": "thin" * rate.thin}
            for rate in self.rates.values()
        ]
        return [*tabulated(rows), self.note() + f" {THIN}" * any(row["note"] for row in rows)]

    def note(self) -> str:
        corrected = (
            " The corrected one is the share that the labellers would pass, if the labelled rows "
            "are a random sample."
        )
        alone = " No held-out verdicts exist, so it rests on the labels alone."
        return (
            "The pass rate is the scorecard's."
            + corrected * bool(self.overall.labelled)
            + alone * self.sample.only_optimistic
        )

    def dimension_parts(self) -> list[Part]:
        scored = [name for name, score in self.overall.dimensions.items() if score.n]
        return tabulated(
            [
                {self._heading: rate.slice} | {name: rate.dimensions[name] for name in scored}
                for rate in self.rates.values()
                if len(scored) > 1
            ]
        )

    def finding_parts(self) -> list[Part]:
        if self.period:
            return [str(decline) for decline in self.declines] or [
                f"No {self.period} shows a decline beyond chance, allowing for the many looks. "
                "With few rows, a real one can go unflagged."
            ]
        if len(self.rates) > MOST_COMPARED:
            return [f"More than {MOST_COMPARED} slices aren't compared two by two."]
        rows = [
            {"first": pair.first, "minus": pair.second, "paired groups": pair.paired or "unpaired"}
            | {"pass rate": pair.pass_rate, "mean score": pair.mean_score}
            | {"clearly ahead": pair.ahead or "neither"}
            for pair in self.comparisons
        ]
        note = "“Clearly ahead” goes by the pass rate, and allows for the number of comparisons."
        return tabulated(rows) + [note] * bool(rows)

    @property
    def _heading(self) -> str:
        return f"by {' / '.join(self.by)}" if self.by else "slice"

    def _parts(self) -> list[Part]:
        parts = [self.sample.describe(), *self.rate_parts()]
        if dimensions := self.dimension_parts():
            parts += [Heading("Dimensions"), *dimensions]
        if findings := self.finding_parts():
            parts += [Heading("Trend" if self.period else "Differences"), *findings]
        return parts
