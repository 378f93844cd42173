"""How well the verdict, and each rule, agrees with the labels."""

from typing import Any

from iris_calib._utils.display import Heading, Part, counted, listed
from iris_calib._utils.options import option
from iris_calib.analysis.accuracy import Accuracy
from iris_calib.analysis.goal import Goal
from iris_calib.analysis.labels_needed import LabelsNeeded
from iris_calib.analysis.rule_accuracy import RuleAccuracy
from iris_calib.analysis.sample import Sample
from iris_calib.analysis.unsure import Unsure
from iris_calib.scorecard.scorecard import SCORE_DECIDES
from iris_calib.scorecard.unsure import NOT_DEFERRED
from iris_calib.stats.agreement import FIGURES
from iris_calib.stats.estimate import Estimate
from iris_calib.summaries.by_criterion import (
    by_slice_and_criterion,
    criteria_parts,
    driver_parts,
    with_overall,
)
from iris_calib.summaries.measurements import describe_idle
from iris_calib.summaries.ratings import ranked_rule_parts, ratings_parts
from iris_calib.summaries.sample import describe_sample, describe_thin, describe_tuning
from iris_calib.summaries.scorecard import describe_unsure
from iris_calib.summaries.tables import (
    describe_figures,
    rank_cells,
    slice_heading,
    tabulated,
    titled,
)


def accuracy_parts(accuracy: Accuracy) -> list[Part]:
    sample = accuracy.sample
    parts: list[Part] = [describe_sample(sample), *_describe_draws(accuracy)]
    if ratings := accuracy.ratings:
        parts += [Heading("Ratings"), *ratings_parts(ratings), *rated_slice_parts(accuracy)]
        parts += titled("Rules at weight 0, against the ratings", ranked_rule_parts(ratings, False))
        if not accuracy.has_labels:
            return parts
    parts += [*criteria_parts(accuracy), *driver_parts(accuracy.drivers, sample.runs.noun)]
    parts += titled("Overall verdict" if accuracy.criteria else "Verdict", verdict_parts(accuracy))
    if accuracy.unsure:
        parts += titled(f"Unsure {sample.runs.noun}s", unsure_parts(sample, accuracy.unsure))
    parts += titled("Slices", slice_parts(accuracy))
    parts += titled("Rules", rule_parts(accuracy))
    for title, more in further_parts(accuracy).items():
        parts += titled(title, more)
    return parts


def _describe_draws(accuracy: Accuracy) -> list[str]:
    return [
        f"Asked twice about one row, the judge {name!r} gives two different grades {own.grade} of "
        f"the time, and both a pass and a fail {own.verdict}. That is from its draws on "
        f"{counted(own.grade.n, 'row')}. Their mean, which is what counts, varies less."
        for name, own in accuracy.self_disagreement.items()
    ]


def verdict_parts(accuracy: Accuracy) -> list[Part]:
    sample, goal, noun = accuracy.sample, Goal(accuracy.sample), accuracy.sample.runs.noun
    if not sample.labelled.any():
        return [f"No {noun} has an overall label, so the verdict can't be judged."]
    own = accuracy.verdict, goal.attained(sample.scores.passed, sample.labelled, sample.confidence)
    ours = {"this scorecard, optimistic" if accuracy.optimistic else "this scorecard": own}
    if accuracy.optimistic and accuracy.held_out:
        ours = {"this scorecard, held out": (accuracy.held_out, accuracy.attained)} | ours
    others = {name: (other.summary, other.attained) for name, other in accuracy.baselines.items()}
    rows = [
        {"verdict": name, f"{noun}s": summary.agreement.n}
        | _goal_cell(goal, attained)
        | summary.row
        | ({"lead": accuracy.baselines[name].lead} if name in others else {})
        for name, (summary, attained) in (ours | others).items()
    ]
    parts: list[Part] = []
    if not goal.is_agreement:
        said = f"The verdict's {goal.name}, which it was tuned for, is {accuracy.attained}."
        parts.append(f"{said} That is optimistic." if sample.only_optimistic else said)
    return [
        *parts,
        *tabulated(rows),
        f"{describe_figures(sample.confidence, noun)} The lead is how far this scorecard's "
        f"{goal.heading} is ahead, on the same {noun}s.",
        *filter(None, [describe_tuning(sample)]),
    ]


def unsure_parts(sample: Sample, unsure: Unsure) -> list[Part]:
    card, noun = sample.runs.scorecard, sample.runs.noun
    parts: list[Part] = [" ".join(unsure_sentences(unsure, noun)), *describe_unsure(card, noun)]
    if unsure.max_error and (sample.judged & sample.scores.optimistic).any():
        parts.append(
            f"Some of these {noun}s were used to certify the review band. The guarantee allows for "
            "that, but the error measured on them may be a little too low."
        )
    return parts


def unsure_sentences(unsure: Unsure, noun: str) -> list[str]:
    said = []
    if unsure.deferred_share:
        said.append(f"The deferred rule is consulted on {unsure.deferred_share} of the {noun}s.")
    if unsure.review_share:
        said.append(f"The band sends {unsure.review_share} of the {noun}s to review.")
    if unsure.error and unsure.error.n:
        optimistic = ", which is optimistic" if unsure.optimistic else ""
        said.append(f"Among the others, the share of wrong verdicts is {unsure.error}{optimistic}.")
    if unsure.error and unsure.error.above(unsure.max_error or 1):
        said.append("That is clearly more than was certified: tune again on new labels.")
    return said


def slice_parts(accuracy: Accuracy) -> list[Part]:
    labelled = {name: part for name, part in accuracy.slices.items() if part.sample.labelled.any()}
    parts = tabulated(
        [
            {slice_heading(accuracy.by): name, "labelled": part.headline.agreement.n}
            | _goal_cell(Goal(accuracy.sample), part.attained)
            | part.headline.row
            | {"note": _slice_note(part.thin, part.sample.only_optimistic)}
            for name, part in labelled.items()
        ]
    )
    if any(part.thin for part in labelled.values()):
        parts.append(describe_thin(accuracy.sample.runs.noun))
    if empty := len(accuracy.slices) - len(labelled):
        parts.append(f"The table leaves out {counted(empty, 'slice')} without labels.")
    return parts + titled("Agreement by criterion", by_slice_and_criterion(accuracy, _agreements))


def _agreements(accuracy: Accuracy) -> dict[str, Estimate]:
    labelled = {name: part for name, part in accuracy.slices.items() if part.sample.labelled.any()}
    return {name: part.headline.agreement for name, part in labelled.items()}


def rated_slice_parts(accuracy: Accuracy) -> list[Part]:
    rows = [
        {slice_heading(accuracy.by): name}
        | rank_cells(part.ratings.headline, accuracy.sample.runs.noun)
        | {"note": _slice_note(part.sample.thin(part.ratings.rated), part.ratings.optimistic)}
        for name, part in accuracy.slices.items()
        if part.ratings
    ]
    return tabulated(rows)


def rule_parts(accuracy: Accuracy) -> list[Part]:
    """The rules that bear on the verdict, with notes on how to read their figures."""
    runs, noun = accuracy.sample.runs, accuracy.sample.runs.noun
    if accuracy.criteria:
        return _rule_parts_by_criterion(accuracy)
    rules = {name: accuracy.rules[name] for name in runs.scorecard.ordered}
    legend = rule_legend(noun)
    if any(rule.judged and rule.against == "label" for rule in rules.values()):
        legend += (
            " Low recall against the overall label needn't be a fault, since a rule looks for only "
            "one kind of problem. To judge a rule on its own job, give it a label.<rule> column."
        )
    parts = [*_count_parts(accuracy, acting=True), legend, SCORE_DECIDES]
    if tuned := [name for name, rule in rules.items() if rule.in_sample]:
        parts.append(
            f"The figures of {listed(tuned, 12)} are held out: no {noun} is judged by a threshold "
            "that its group helped to choose."
        )
    if optimistic := [name for name, rule in rules.items() if rule.optimistic]:
        parts.append(
            f"The figures of {listed(optimistic, 12)} are optimistic: these labels may have "
            "shaped their thresholds. For held-out ones, run `thresholds` or `tune` again."
        )
    cascade = runs.scorecard.cascade
    if cascade and (runs.skips[cascade.rule] == NOT_DEFERRED).any():
        parts.append(
            f"{cascade.rule} ran only on the deferred {noun}s. Those are the hardest, so it may do "
            "better on all of them."
        )
    idle = [name for name, rule in rules.items() if not rule.judged]
    return [*parts, *describe_idle(runs, idle, f"labelled {noun}")]


def _rule_parts_by_criterion(accuracy: Accuracy) -> list[Part]:
    rows, quiet = [], []
    for criterion, own in with_overall(accuracy).items():
        for name in own.rule_names(acting=True):
            if not (rule := own.rules[name]).tp + rule.fp:
                quiet.append(name)
                continue
            note = ", ".join(filter(None, [rule.note, "optimistic" if rule.optimistic else None]))
            rows.append({"criterion": criterion, "rule": name} | _counts(rule) | {"note": note})
    more = (
        "Each rule is judged against the labels of the criterion that it counts in. For all of one "
        f"criterion's figures, give {option('--criterion NAME')}."
    )
    parts = [*tabulated(rows), f"{rule_legend(accuracy.sample.runs.noun)} {more}", SCORE_DECIDES]
    if quiet:
        names = listed(list(dict.fromkeys(quiet)), 12)
        parts.append(f"The table leaves a rule out wherever it never fired: {names}.")
    return parts


def rule_legend(noun: str) -> str:
    return (
        f"A rule should fire on rejected {noun}s: tp and fp count where it fired rightly and "
        "wrongly, fn where it missed, and tn where it rightly stayed quiet. Its figures leave out "
        f"the {noun}s that it skipped."
    )


def further_parts(accuracy: Accuracy) -> dict[str, list[Part]]:
    """The tables of rules that fewer readers need, by title."""
    if not accuracy.sample.runs.scorecard.counted:  # Every rule's figures are a criterion's.
        return {}
    rules = {name: accuracy.rules[name] for name in accuracy.rule_names()}
    at = f"precision at {(accuracy.prevalence or 0) * 100:g}%"
    rows = [
        {"rule": name, "F1": rule.f1, "specificity": rule.specificity, "MCC": rule.mcc}
        | {"AUC": rule.auc, at: rule.precision_at_prevalence or ""}
        for name, rule in rules.items()
    ]
    tables = {
        "Rules at weight 0": _count_parts(accuracy, acting=False),
        "Further figures": tabulated(rows),
    }
    return {title: parts for title, parts in tables.items() if parts}


def labels_needed_parts(plan: LabelsNeeded) -> list[Part]:
    rows = [
        {"figure": FIGURES[name], "labels in all": labels or "unknown: no such label yet"}
        for name, labels in plan.needed.items()
    ]
    wanted = (
        f"These are the labels needed for confidence intervals {plan.width * 100:g} points wide, "
        "from end to end:"
    )
    return [wanted, *tabulated(rows), labels_needed_basis(plan)]


def labels_needed_basis(plan: LabelsNeeded) -> str:
    if plan.sample is None:
        return f"This assumes independent rows and an agreement of {plan.rate:.1%}."
    return (
        f"This assumes that the new {plan.sample.runs.noun}s are like those so far, and come in "
        f"new groups of the same sizes. {describe_sample(plan.sample)}"
    )


def _count_parts(accuracy: Accuracy, acting: bool) -> list[Part]:
    return rule_count_parts({name: accuracy.rules[name] for name in accuracy.rule_names(acting)})


def rule_count_parts(rules: dict[str, RuleAccuracy]) -> list[Part]:
    return tabulated(
        [
            {"rule": name, "against": "overall" if rule.against == "label" else "own label"}
            | _counts(rule)
            | {"note": rule.note or ""}
            for name, rule in rules.items()
        ]
    )


def _counts(rule: RuleAccuracy) -> dict[str, Any]:
    names = "tp", "fp", "fn", "tn", "skipped", "precision", "recall"
    return {name: getattr(rule, name) for name in names}


def _goal_cell(goal: Goal, figure: Estimate) -> dict[str, Estimate]:
    """The column that a table leads with. Agreement has one already."""
    return {} if goal.is_agreement else {goal.heading: figure}


def _slice_note(thin: bool, optimistic: bool) -> str:
    flags = {"thin": thin, "optimistic": optimistic}
    return ", ".join(name for name, applies in flags.items() if applies)
