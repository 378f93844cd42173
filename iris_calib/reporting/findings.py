"""Everything that a report says, worked out once for all of its formats."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from iris_calib import __version__
from iris_calib._utils.display import counted, excerpt, listed
from iris_calib._utils.errors import InputError
from iris_calib.analysis.accuracy import Accuracy
from iris_calib.analysis.raters import Raters
from iris_calib.analysis.rates import Rates
from iris_calib.analysis.sample import Sample
from iris_calib.analysis.slices import MOST_SLICES, By, is_period, names_of
from iris_calib.data.table import ids
from iris_calib.data.votes import NOBODY
from iris_calib.error_analysis.result import Errors
from iris_calib.labelling.evidence import Evidence
from iris_calib.labelling.transcript import Transcript
from iris_calib.monitoring import baseline
from iris_calib.monitoring.drift import Drift
from iris_calib.reporting.anonymous import without_names
from iris_calib.rules.builtin.pii import mask
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.measure import Runs
from iris_calib.scoring.notes import label_store
from iris_calib.stats.estimate import figures_of, plain
from iris_calib.tuning.objectives.objective import CrossValidation
from iris_calib.tuning.objectives.verdict import (
    Rival,
    VerdictObjective,
    best_rule,
    has_several_rules,
    simpler_rivals,
)
from iris_calib.tuning.plan import plan_of
from iris_calib.tuning.profiling import is_drawn_by_label
from iris_calib.validation.training_rows import labelled

MOST_AGENTS = 30
MOST_LINES = 4
EXAMPLE_LENGTH = 600


@dataclass(frozen=True)
class Example:
    """A row on which the verdict and the label differ. Its texts are masked.

    `input` and `output` are excerpts, and the transcript has everything.
    """

    kind: str  # "false pass" or "false fail"
    id: str
    input: str
    output: str
    fired: list[str]
    transcript: Transcript

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"transcript": str(self.transcript)}


@dataclass(frozen=True, eq=False)
class Findings:
    """The figures of a report.

    Attributes:
        rates: Scores and pass rates, over time if the rows have times.
        slices: The accuracy and the rates by each column.
        raters: How well the raters agree, if any row has two.
        seed: What chose the examples.
        shown: The only columns whose values may appear, or None where examples were asked for.
        notes: Raters' notes on the rows, by the name of their column.
    """

    accuracy: Accuracy
    rates: Rates
    slices: dict[str, tuple[Accuracy, Rates]]
    raters: Raters | None
    examples: list[Example]
    seed: int
    shown: frozenset[str] | None
    notes: dict[str, pd.Series] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        sample: Sample,
        by: By,
        prevalence: float | None,
        examples: int,
        seed: int,
        labelled_by: str | None,
        epsilon: float,
    ) -> Self:
        runs, shown = published(sample.measured, by, examples, labelled_by)
        sample = replace(sample, scores=Scores(runs))
        periods = [name for name in names_of(by) if is_period(runs, name)]
        columns = [name for name in names_of(by) if name not in periods]
        if not columns and "agent" in runs.table:
            columns = ["agent"] if 1 < runs.table["agent"].nunique() <= MOST_AGENTS else []
        accuracy, raters = Accuracy.of(sample, None, prevalence), Raters(sample, epsilon)
        return cls(
            accuracy,
            Rates.of(sample, periods[:1] or _period(runs.table)),
            {name: (accuracy.sliced(name), Rates.of(sample, name)) for name in columns},
            raters if raters.tests or raters.criteria else None,
            _examples(sample, examples, seed),
            seed,
            shown,
        )

    @property
    def sample(self) -> Sample:
        return self.accuracy.sample

    @property
    def weighted(self) -> bool:
        """Whether the labels are weighted to speak for the traffic."""
        return not self.sample.design[self.sample.judged].plain

    @property
    def max_false_pass(self) -> float | None:
        """The bound on false passes that is certified for these settings, if any."""
        card = self.sample.runs.scorecard
        return card.tuned.max_false_pass if card.is_as_tuned else None

    @cached_property
    def rivals(self) -> list[Rival]:
        """One verdict for every row, or one rule alone, where either does as well."""
        # Those don't keep a guarantee's bound, so they are no rivals to a certified scorecard.
        if self.accuracy.attained.value is None or self.max_false_pass:
            return []
        sample, card, one_rule = self.sample, self.sample.runs.scorecard, None
        runs = labelled(sample.runs.take(sample.judged))
        plan = replace(plan_of(card), defer=card.cascade.rule if card.cascade else None)
        objective = VerdictObjective(runs, plan)
        if runs.groups.nunique() > 1 and has_several_rules(card, runs):
            one_rule = objective.simpler(best_rule)["best_rule"]
        passed = pd.Series(sample.verdicts, sample.runs.table.index, "boolean")[runs.table.index]
        return simpler_rivals(CrossValidation(objective, passed, sample.level), one_rule)

    @cached_property
    def errors(self) -> Errors | None:
        """Where the verdict goes wrong, if its agreement is known."""
        each = self.accuracy, *self.accuracy.criteria.values()
        known = any(one.headline.agreement.value is not None for one in each)
        return Errors.with_criteria(self.sample, self.notes, shown=self.shown) if known else None

    @cached_property
    def agent_trends(self) -> Rates | None:
        """Each agent's rates over time, if there are few enough to tell apart in a plot."""
        table, period = self.sample.runs.table, self.rates.period
        agents = table["agent"].nunique(dropna=False) if "agent" in table else 0
        if period and 1 < agents <= MOST_LINES and agents * len(self.rates.rates) <= MOST_SLICES:
            return Rates.of(self.sample, ["agent", period])
        return None

    @cached_property
    def drift(self) -> Drift | None:
        """These rows beside those of calibration, if they are other rows and stand for traffic."""
        runs, profile = self.sample.runs, self.sample.runs.scorecard.data.profile
        if not profile or profile.rules.keys().isdisjoint(
            runs.scorecard.counted or runs.scorecard.deciding
        ):
            return None
        if profile.is_of(runs.values) or is_drawn_by_label(runs):
            return None
        return Drift.of(runs, self.sample.confidence)

    @cached_property
    def method(self) -> dict[str, Any]:
        runs = self.sample.runs
        labels = runs.labels.to_numpy(float, na_value=np.nan)
        return method_of(
            runs, labels, self.seed, "Clopper-Pearson" if self.sample.exact else "Wilson"
        )

    def to_dict(self) -> dict[str, Any]:
        """`verdict` is held out here, unless `optimistic` says that there was nothing else."""
        from iris_calib.summaries.fit import describe_rival

        accuracy, sample = self.accuracy, self.sample
        card = settings_of(sample.runs.scorecard)
        slices = {
            column: {
                "accuracy": [
                    {"slice": name, "thin": part.thin} | _verdict(part)
                    for name, part in sliced.slices.items()
                ],
                "rates": list(rates.rates.values()),
                "comparisons": rates.comparisons,
            }
            for column, (sliced, rates) in self.slices.items()
        }
        rates, raters = self.rates, self.raters
        trend = {"period": rates.period, "rates": [*rates.rates.values()]}
        trend |= figures_of(rates, "declines", "rises")
        standing = figures_of(accuracy, "goal", "attained")
        standing |= figures_of(self, "weighted", "max_false_pass")
        standing["simpler"] = list(map(describe_rival, self.rivals))
        figures: dict[str, Any] = _verdict(accuracy) | {
            "in_sample": accuracy.verdict if accuracy.optimistic else None,
            "standing": standing if sample.labelled.any() else None,
            "baselines": accuracy.baselines,
            "rules": accuracy.rules,
            "overall": rates.overall,
            "slices": slices,
            "trend": trend if rates.period else None,
            "raters": raters and raters.figures(),
            "drift": self.drift,
            "errors": self.errors and self.errors.figures(phrases=self.shown is None),
            "examples": self.examples,
        }
        optional = {"ratings": accuracy.ratings, "unsure": accuracy.unsure}
        figures |= {name: found for name, found in optional.items() if found}
        if accuracy.criteria:
            figures["drivers"] = accuracy.drivers
            figures["criteria"] = {
                name: self._criterion_figures(name) for name in accuracy.criteria
            }
        more = {"scorecard": card, "method": self.method, "outcomes": baseline.outcomes(sample)}
        return {"format": baseline.FORMAT} | sample.to_dict() | plain(figures) | more

    def _criterion_figures(self, name: str) -> dict[str, Any]:
        """Under the keys of the overall figures, so that `check` reads a baseline from either."""
        own, errors = self.accuracy.criteria[name], self.errors and self.errors.criteria.get(name)
        raters = self.raters and self.raters.criteria.get(name)
        return (
            own.sample.to_dict()
            | _verdict(own)
            | {
                "standing": figures_of(own, "goal", "attained"),
                "rules": own.rules,
                "overall": self.rates.criteria[name].overall,
                "errors": errors and errors.figures(phrases=self.shown is None),
                "raters": raters and raters.figures(),
                "outcomes": baseline.outcomes(own.sample),
            }
        )


def published(
    runs: Runs, by: By, examples: int, labelled_by: str | None
) -> tuple[Runs, frozenset[str] | None]:
    """The rows as a page may show them, and the only columns whose values it may."""
    if examples < 0:
        raise InputError(f"The number of examples is {examples}. Give 0 or more.")
    source = runs.source
    # A published page shouldn't give away the folders of the machine that made it.
    name = Path(source.name).name if source.path else source.name
    labelled_by = labelled_by or source.labelled_by or _raters_of(runs, named=bool(examples))
    source = replace(source, name=name, labelled_by=labelled_by)
    # The scores are what the report is about.
    scored = filter(None, (rule.column for rule in runs.scorecard.rules.values()))
    shown = None if examples else frozenset(["agent", "time", *names_of(by), *scored])
    return replace(runs if shown is None else without_names(runs, shown), source=source), shown


def _raters_of(runs: Measurements, named: bool) -> str | None:
    raters = set(runs.votes.table.dropna(subset="value")["rater"])
    if not (names := sorted(raters - {NOBODY})):
        return None
    said = counted(len(names), "rater") + (f" ({listed(names)})" if named else "")
    return f"{said}, and others who aren't recorded" if NOBODY in raters else said


def method_of(runs: Measurements, labels: np.ndarray, seed: int, intervals: str) -> dict[str, Any]:
    order = np.argsort(runs.keys.to_numpy())
    numbers = np.column_stack([labels, runs.values])
    rows = hashlib.sha256(" ".join(runs.keys.iloc[order]).encode())
    rows.update(np.nan_to_num(numbers[order], nan=-np.inf).astype("<f8").tobytes())
    return {
        "file_sha256": _file_hash(runs.source.path),
        "rows_sha256": rows.hexdigest(),
        "labelled_by": runs.source.labelled_by,
        "credit": runs.source.credit,
        "scorecard_fingerprint": runs.scorecard.fingerprint,
        "intervals": intervals,
        "version": __version__,
        "seed": seed,
        "tuning_seed": runs.scorecard.tuned.seed,
    }


def settings_of(card: Scorecard) -> dict[str, Any]:
    """Without what may hold texts or names."""
    rules, criteria = {"__all__": {"options"}}, {"__all__": {"tuned", "profile"}}
    exclude: Any = {"tuned": True, "data": True, "rules": rules, "criteria": criteria}
    return card.model_dump(mode="json", exclude_none=True, exclude=exclude)


def require_texts(runs: Measurements) -> None:
    """For examples."""
    if "output" not in runs.step_table:
        if runs.source.texts_dropped:
            raise InputError("Saved measurements hold no texts to show. Give the original data.")
        raise InputError(f"{runs.source.name} holds no texts to show. Ask for no examples.")


def _verdict(result: Accuracy) -> dict[str, Any]:
    figures = {"goal": result.goal, "attained": result.attained, "verdict": result.headline}
    return figures | {"optimistic": result.sample.only_optimistic}


def _period(table: pd.DataFrame) -> str | None:
    """The period that gives a trend of a readable length, if the rows span more than a day."""
    if "time" not in table or table["time"].dt.normalize().nunique() < 2:
        return None
    days = (table["time"].max() - table["time"].min()).days
    return "day" if days <= 21 else "week" if days <= 550 else "month"


def _examples(sample: Sample, most: int, seed: int) -> list[Example]:
    if not most:
        return []
    runs, card, found = sample.runs, sample.runs.scorecard, []
    steps = runs.steps.hierarchy if runs.steps else None
    require_texts(runs)
    names, labels = ids(runs.table), label_store(runs)
    fired = {name: sample.scores.fired(name) for name in card.acting if card.rules[name].acts}
    fired |= {f"criterion {name}": ~own.passed for name, own in sample.scores.criteria.items()}
    for kind, passed in ("false pass", True), ("false fail", False):
        wrong = sample.judged & (sample.verdicts == passed) & (sample.accepted != passed)
        rows = np.flatnonzero(wrong)
        for row in runs.shuffled(rows, seed)[:most]:
            evidence = Evidence(runs, row)
            transcript, texts = evidence.transcript(marked=True), evidence.plain_texts()
            if steps:
                texts["input"], texts["output"] = _numbered(transcript)
            request, answer = (_excerpt(texts.get(column, "")) for column in ("input", "output"))
            transcript = transcript.with_notes(
                evidence.remarks(labels.notes(row) if labels else {})
            )
            rules = [rule for rule in fired if fired[rule][row]]
            found.append(Example(kind, mask(names.iloc[row]), request, answer, rules, transcript))
    return found


def _numbered(session: Transcript) -> list[str]:
    """The requests and the replies, a line for each."""
    return [
        "\n".join(f"{number}. {message.text}" for number, message in enumerate(side, 1))
        for side in (session.said("user"), session.said("assistant"))
    ]


def _excerpt(text: str) -> str:
    return excerpt(text, EXAMPLE_LENGTH)


def _file_hash(path: str | None) -> str | None:
    if path is None or not Path(path).is_file():
        return None
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
