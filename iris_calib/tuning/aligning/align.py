"""The call that tries changes to a judge's prompt, and keeps one only if it clearly helps."""

import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Unpack, get_args

import numpy as np
import pandas as pd

from iris_calib._utils.display import counted, progress
from iris_calib._utils.errors import InputError
from iris_calib._utils.signatures import spelled_out
from iris_calib.data.table import ids
from iris_calib.rules.batch import Allowed, Batch
from iris_calib.rules.judge.client import GAVE_UP, OVER_CAP, Judge
from iris_calib.rules.judge.rule import calls_per_row
from iris_calib.rules.kind import Measured
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.rule import Rule
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.measure import Card, Data, Measuring, allowed_by
from iris_calib.scoring.running import run_rules
from iris_calib.stats.binomial import tail_of
from iris_calib.tuning.aligning.choosing import HeldOut, PromptComparison
from iris_calib.tuning.aligning.keeping import recalibrated, with_aligned_criterion
from iris_calib.tuning.aligning.measuring import Task, rows_to_align
from iris_calib.tuning.aligning.result import Alignment
from iris_calib.tuning.aligning.teaching import Candidate, PromptWriter, original
from iris_calib.validation.folds import Folds

MOST_EXAMPLES = 40


@spelled_out
def align(
    data: Data,
    scorecard: Card = None,
    *,
    rule: str | None = None,
    candidates: Sequence[Candidate] | Candidate = ("examples", "rubric"),
    examples: int = 8,
    confidence: float = 0.95,
    seed: int = 0,
    announce: Callable[[str], object] = print,
    on_progress: Callable[[float], object] | None = None,
    **options: Unpack[Measuring],
) -> Alignment:
    """Improve a judge's prompt from people's labels and notes, and test that on held-out rows.

    Each fold's rows are graded by prompts that were made from the other folds. Those folds also
    choose among the candidates, and give each prompt its best threshold. A change is kept only if
    the whole confidence interval of its gain is above zero. Only labelled rows are sent, and they
    take about four calls each.

    Args:
        data: Rows with their texts and labels: a DataFrame, a file or measurements.
        scorecard: A scorecard that has a rule of the kind "judge", or its file.
        rule: Which judge, if there are several. It is compared with its own labels if it has any,
            then with its criterion's, and otherwise with the overall ones.
        candidates: What to try: "examples" in the prompt, a "rubric" that the model revises from
            its disagreements with people, or "both" at once. Each takes a call for each row.
        examples: The most examples in a prompt, half of each class.
        confidence: The level of the confidence intervals, and of the evidence for a change.
        seed: Chooses the folds and the examples. The rows' order doesn't matter.
        announce: Is told how many calls it will take, before any is made.
        on_progress: Is called with the share of the work that is done.

    Example:
        >>> options = {"model": "gpt-4o-mini", "rubric": "relevance"}
        >>> card = ic.Scorecard(rules={"relevant": {"kind": "judge", "options": options}})
        >>> judge = ic.Judge(base_url="http://localhost:8080/v1", max_calls=0, cache="replies.db")
        >>> try:  # With a cap of 0, it only says what it would take.
        ...     card = ic.align("dataset:support", card, judge=judge).scorecard
        ... except ic.InputError:
        ...     pass
        Aligning on ... labelled rows takes at most ... calls...
    """
    candidates = list(dict.fromkeys([candidates] if isinstance(candidates, str) else candidates))
    task = rows_to_align(data, scorecard, rule, options)
    judge = _checked(options.get("judge"), candidates, examples, confidence)
    name, runs, allowed = task.rule, task.labelled, allowed_by(options)
    folds, calls_before = Folds.by_any_label(runs, seed), judge.calls
    announce(_statement(_most_calls(runs, name, candidates, folds), len(runs), judge))

    # An aligned judge starts again, since its prompt may hold any of these labels.
    unaligned = original(runs.scorecard.rules[name])
    first = _graded(runs, unaligned, allowed)
    comparison, grades = _as_it_is(task, first, folds, allowed)
    writer = PromptWriter(
        task.all_rows, runs, comparison.labels, unaligned, first, judge, examples, seed
    )
    prompts, tried, dropped = _cross_fit(candidates, writer, comparison, allowed, on_progress)

    before, after = comparison.held_out({name: grades}), comparison.held_out(tried)
    # Where two thresholds nearly tie, each fold tends to get the one that suits it worse. That
    # understates the judge as it was, and would pass for a gain.
    cautious = comparison.level(before, grades, confidence)
    gain, best = comparison.gain(after, before, cautious), comparison.best(tried)
    card, judge_now = task.whole, comparison.rule
    reached = comparison.agreement(after, comparison.level(after, tried[best], confidence))
    if gain.above(0) and (winner := _best_prompt(comparison, prompts[best], tried[best], grades)):
        changed = runs.with_scorecard(runs.scorecard.with_rule(name, options=winner.options))
        changed = _measured(changed, [name, *_unmeasured(runs, name)], allowed)
        # One fold's prompt may do worse on all the rows than the folds' prompts did together.
        if comparison.cost(changed.arrays[name]) < comparison.cost(grades):
            card = recalibrated(changed, name, comparison, after)
            judge_now = card.rules[name]
            reached = comparison.agreement_of_saved(after, changed.arrays[name], confidence)
            if task.criterion:
                card = with_aligned_criterion(task.whole, task.criterion, card, name)
    if on_progress:
        on_progress(1.0)
    return Alignment(
        scorecard=card,
        rule=name,
        kept=card is not task.whole,
        before=comparison.agreement(before, cautious),
        after=reached,
        gain=gain,
        best=best,
        candidates={
            each: comparison.agreement(comparison.held_out({each: own}), confidence)
            for each, own in tried.items()
        },
        changed=_changed_rows(comparison, before, after),
        dropped=dropped,
        calls=judge.calls - calls_before,
        confidence=confidence,
        runs=runs,
        judge=judge_now,
    )


def _checked(judge: object, candidates: Sequence[str], examples: int, confidence: float) -> Judge:
    """Refuse bad arguments before anything is paid for."""
    tail_of(confidence)
    for name in candidates or [""]:
        if name not in get_args(Candidate):
            raise InputError(f"A candidate is 'examples', 'rubric' or 'both', not {name!r}.")
    if not (isinstance(examples, int) and 2 <= examples <= MOST_EXAMPLES):
        raise InputError(f"A prompt takes from 2 to {MOST_EXAMPLES} examples, not {examples!r}.")
    if not isinstance(judge, Judge):
        raise InputError(
            "Aligning sends the labelled rows and their notes to the judge's model. Nothing was "
            "sent. To allow it, add --judge (in Python, judge=ic.Judge())."
        )
    return judge


def _most_calls(runs: Measurements, name: str, candidates: Sequence[str], folds: Folds) -> int:
    rules = runs.scorecard.rules
    # The judge as it is, each candidate, and the kept prompt. An aligned judge has its original.
    passes = [name] * (len(candidates) + 2 + (rules[name] != original(rules[name])))
    passes += [other for other in _unmeasured(runs, name) if rules[other].definition.alignable]
    revisions = folds.count if candidates != ["examples"] else 0
    grades = len(runs) * sum(calls_per_row(rules[each].options) for each in passes)
    # The kept prompt has graded its own fold already.
    cached = min(map(np.count_nonzero, folds)) * calls_per_row(rules[name].options)
    return int(revisions + grades - cached)


def _statement(calls: int, rows: int, judge: Judge) -> str:
    said = (
        f"Aligning on {counted(rows, 'labelled row')} takes at most {counted(calls, 'call')}. "
        "Cached replies are free."
    )
    if calls <= judge.calls_left:
        return said
    return f"{said} The cap leaves {judge.calls_left:,}, so it may stop early."


def _as_it_is(
    task: Task, first: Measured, folds: Folds, allowed: Allowed
) -> tuple[PromptComparison, np.ndarray]:
    """The rows to compare on, and the judge's held-out grades. `first` are its original's."""
    runs, name, grades = task.labelled, task.rule, first.values
    if (rule := runs.scorecard.rules[name]) != original(rule):
        grades = Scores(_measured(runs, [name], allowed)).held_out_runs.arrays[name]
    graded = ~np.isnan(grades + first.values) & ~task.flattered
    comparison = PromptComparison(runs, task.own_labels, rule, graded, folds)
    if len(set(comparison.labels[comparison.sample])) < 2:
        why = "; ".join(first.skips) or "no grade"
        raise InputError(f"The judge graded too few of the labelled rows to align it: {why}.")
    return comparison, grades


def _cross_fit(
    candidates: Sequence[str],
    writer: PromptWriter,
    comparison: PromptComparison,
    allowed: Allowed,
    on_progress: Callable[[float], object] | None,
) -> tuple[dict[str, list[Rule]], dict[str, np.ndarray], list[str]]:
    """By candidate, each fold's prompt and the out-of-fold grades. And why any was dropped."""
    runs, folds, graded = comparison.runs, comparison.folds, comparison.graded
    prompts: dict[str, list[Rule]] = {candidate: [] for candidate in candidates}
    grades, dropped = {candidate: np.full(len(runs), np.nan) for candidate in candidates}, []
    steps = progress(folds, total=folds.count, desc="Aligning", disable=on_progress is not None)
    for done, test in enumerate(steps, 1):
        if on_progress:
            on_progress(done / (folds.count + 2))
        wrong = comparison.wrong(writer.grades.values, ~test)
        with no_warning_if_unfinished():
            made, faults = writer.prompts(candidates, ~test & graded & ~comparison.tied, wrong)
        stop_if_unfinished(faults)
        dropped += faults
        for candidate, prompt in made.items():
            prompts[candidate].append(prompt)
            rows = test & graded
            grades[candidate][rows] = _graded(runs.take(rows), prompt, allowed).values
    return prompts, grades, dropped


@contextmanager
def no_warning_if_unfinished() -> Iterator[None]:
    """Around calls whose faults go to `stop_if_unfinished`, whose error says the same."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f".*({OVER_CAP}|{GAVE_UP})")
        yield


def stop_if_unfinished(reasons: Collection[str]) -> None:
    """Rows that were never asked about would decide the comparison."""
    if OVER_CAP in reasons:
        raise InputError(
            "Stopped at the cap on calls. The replies so far are cached: run again to go on, or "
            "raise --max-judge-calls (in Python, ic.Judge(max_calls=))."
        )
    if GAVE_UP in reasons:
        raise InputError(
            "Stopped, since the judge keeps failing. The replies so far are cached: run again to "
            "go on."
        )


@no_warning_if_unfinished()
def _graded(runs: Measurements, rule: Rule, allowed: Allowed) -> Measured:
    # With a weight, a rule that can't run says why.
    grades = rule.replace(weight=1).measure(Batch(runs.table, runs.source.name, allowed))
    stop_if_unfinished(grades.skips)
    return grades


def _unmeasured(runs: Measurements, judge: str) -> list[str]:
    """The other costly rules that the verdict needs, and that some of these rows lack."""
    acting = runs.scorecard.acting.items()
    costly = [name for name, rule in acting if rule.definition.costly and name != judge]
    return [name for name in costly if runs.values[name].isna().any()]


@no_warning_if_unfinished()
def _measured(runs: Measurements, names: list[str], allowed: Allowed) -> Measurements:
    """With these rules run on every row, deferred or not."""
    found = run_rules(runs.as_table(), runs.scorecard.replace(cascade=None), names, allowed)
    for name in names:
        stop_if_unfinished(set(found.skips[name].dropna()))
        runs = runs.with_measured(name, np.ones(len(runs), bool), found)
    return runs


def _best_prompt(
    comparison: PromptComparison, prompts: list[Rule], new: np.ndarray, old: np.ndarray
) -> Rule | None:
    """The folds' prompt that gained most on its own fold. A fresh one would be untested."""
    gains = comparison.wrong(old) * 1 - comparison.wrong(new)
    by_fold = zip(prompts, comparison.folds, strict=True)
    changed = [(gains[test].mean(), rule) for rule, test in by_fold if rule != original(rule)]
    return max(changed, key=lambda pair: pair[0])[1] if changed else None


def _changed_rows(comparison: PromptComparison, before: HeldOut, after: HeldOut) -> pd.DataFrame:
    rows, was_right = comparison.sample, comparison.hits(before)
    cells = {
        "row": ids(comparison.runs.table[rows]),
        "change": np.where(was_right, "broken", "fixed"),
        "label": comparison.labels[rows],
        "before": before.grades[rows],
        "after": after.grades[rows],
    }
    return pd.DataFrame(cells)[was_right != comparison.hits(after)].sort_index()
