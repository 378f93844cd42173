"""Scores: of a table, of a file that was streamed, and of one output."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from iris_calib._utils.display import Part, counted, listed
from iris_calib.scorecard.gaps import usual_reason
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.preferences import Preferences
from iris_calib.scorecard.scorecard import UNCALIBRATED
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.evaluate import Evaluation
from iris_calib.scoring.score_file import ScoredFile


def scores_parts(scores: Scores) -> list[Part]:
    runs, card, failed = scores.runs, scores.scorecard, ~scores.passed & ~scores.undecided
    parts: list[Part] = [
        f"{runs.source.name}: {runs.counted}. {scores.passed.sum():,} pass, {failed.sum():,} fail "
        f"and {scores.undecided.sum():,} are undecided. {scores.caveat or ''}"
    ]
    parts += _failed_criteria(Counter({n: int(v.sum()) for n, v in scores.failed_criteria.items()}))
    if scores.lacking:
        parts.append(_describe_lacking(scores))
    review = int(scores.review.sum()) if card.has_review else None
    deferred = int(scores.deferred.sum()) if card.cascade else None
    return [*parts, *_unsure_counts(len(runs), review, deferred)]


def describe_causes(runs: Measurements, blanks: Mapping[str, np.ndarray]) -> str:
    """Names the rules that are blank on these rows, together where the cause is the same."""
    rules: dict[str, list[str]] = {}
    for name, rows in blanks.items():
        cause = f"{counted(rows.sum(), runs.noun)}, {usual_reason(runs, name, rows) or 'blank'}"
        rules.setdefault(cause, []).append(name)
    return listed([f"{listed(names, 3)} ({cause})" for cause, names in rules.items()])


def describe_undecided(scores: Scores | Preferences) -> str | None:
    """A sentence on the undecided rows and their causes, if there are any."""
    if not (undecided := int(scores.undecided.sum())):
        return None
    if isinstance(scores, Preferences):
        return f"For want of a value, the scorecard ties {counted(undecided, 'pair')}."
    said = (
        f"The verdict is undecided on {counted(undecided, scores.runs.noun)}, and that counts as "
        "failing."
    )
    if scores.lacking:
        said += f" {_describe_lacking(scores)}"
    return said


def _describe_lacking(scores: Scores) -> str:
    causes = describe_causes(scores.runs, scores.lacking)
    return f"Where the verdict is undecided, values are missing for {causes}."


def describe_preferred(counts: Counter[str], undecided: int) -> str:
    said = f"Preferred: a in {counts['a']:,}, b in {counts['b']:,}. Ties: {counts['tie']:,}."
    return (
        f"{said} In {undecided:,} of those, an output lacks a value that could decide."
        if undecided
        else said
    )


def scored_file_parts(file: ScoredFile) -> list[Part]:
    said = f"Passed: {file.passed:,}. Failed: {file.failed:,}. Undecided: {file.undecided:,}."
    if file.preferred:
        said = describe_preferred(file.preferred, file.undecided)
    rows = counted(file.rows, "pair" if file.preferred else "row")
    parts: list[Part] = [f"{file.source}: {rows} of scores in {file.output}. {said}"]
    parts += _failed_criteria(file.failed_criteria)
    if file.critical_failures:
        parts.append(f"Critical failures: {_most_common(file.critical_failures)}.")
    noun = "output" if file.preferred else "row"
    alike: dict[str, list[str]] = {}
    for name, reasons in file.failed_to_run.items():
        skipped = f"{counted(reasons.total(), noun)}: {_most_common(reasons)}"
        alike.setdefault(skipped, []).append(name)
    parts += [f"{listed(names, 3)} skipped {skipped}." for skipped, names in alike.items()]
    if file.lacking:
        named = [f"{name} ({counted(rows, 'row')})" for name, rows in file.lacking.items()]
        parts.append(
            f"A required rule has no value where the verdict is undecided: {listed(named)}."
        )
    parts += _unsure_counts(file.rows, file.review, file.deferred)
    for name, reasons in file.failed_to_run.items():
        if file.deferred and reasons["no column"] == file.deferred:
            parts.append(f"Fill in {name} where `deferred` is true, and score again.")
    return parts


def evaluation_parts(evaluation: Evaluation) -> list[Part]:
    results = evaluation.rule_results
    rows = [
        (result.name, "passed" if result.passed else "fired", result.message)
        for result in results
        if not result.skipped and (result.weight or result.critical)
    ]
    rows += [(r.name, "unknown", r.message) for r in results if r.name in evaluation.lacking]
    table = pd.DataFrame(rows, columns=["rule", "result", "message"])
    parts: list[Part] = [describe_evaluation(evaluation), table]
    shown = set(table["rule"])
    if idle := [r.name for r in results if r.passed is False and r.name not in shown]:
        parts.append(f"These rules fired, but don't count: {', '.join(idle)}.")
    return parts


def describe_evaluation(evaluation: Evaluation) -> str:
    verdict = "Undecided" if evaluation.undecided else "Passed" if evaluation.passed else "Failed"
    score = "no score" if evaluation.score is None else f"a score of {evaluation.score:.3f}"
    said = f"{verdict}, with {score}."
    if evaluation.failed_criteria:
        scores = {name: evaluation.dimensions[name] for name in evaluation.failed_criteria}
        failed = [n if own is None else f"{n} ({own:.3f})" for n, own in scores.items()]
        said += f" Failed criteria: {', '.join(failed)}."
    if evaluation.critical_failures:
        said += f" Vetoed by {', '.join(evaluation.critical_failures)}."
    if evaluation.lacking:
        said += f" It lacks the required {listed(evaluation.lacking)}."
    if evaluation.review:
        why = ": its texts are unlike the labelled ones" if evaluation.unfamiliar else ""
        said += f" It needs a person's review{why}."
    if evaluation.uncalibrated:
        said += f" {UNCALIBRATED}"
    return said


def _failed_criteria(counts: Counter[str]) -> list[str]:
    failed = [f"{name} ({number:,})" for name, number in counts.most_common()]
    return [f"Failed criteria: {', '.join(failed)}."] if failed else []


def _unsure_counts(rows: int, review: int | None, deferred: int | None) -> list[str]:
    """A sentence on the rows that were deferred or left for review, where any can be."""
    counts = {"Deferred": deferred, "For review": review}
    said = [f"{what}: {n:,} ({n / rows:.1%})." for what, n in counts.items() if n is not None]
    return [" ".join(said)] if said else []


def _most_common(counts: Counter[str]) -> str:
    return listed([f"{name} ({number:,})" for name, number in counts.most_common()])
