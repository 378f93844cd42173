"""What `thresholds` found: each rule's cut, its figures, and what it does to the verdict."""

import pandas as pd

from iris_calib._utils.display import Part, counted, listed
from iris_calib._utils.options import option
from iris_calib.scorecard.scorecard import SCORE_DECIDES
from iris_calib.scorecard.unsure import VOID
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.estimate import EXACT
from iris_calib.summaries.fit_notes import WHY_FLATTERED
from iris_calib.summaries.measurements import label_notes
from iris_calib.summaries.scorecard import describe_verdict
from iris_calib.summaries.tables import describe_intervals, names_by_note, titled
from iris_calib.tuning.required import required_notes
from iris_calib.tuning.thresholds.result import CutFigures, RuleThreshold, Thresholds

MOST_SHOWN, BY_CRITERION = 30, 3


def thresholds_parts(found: Thresholds) -> list[Part]:
    if found.criteria and not found.rules:
        return [finding(found), *_criteria_parts(found), *notes(found)]
    shown = found.ranked[:MOST_SHOWN]
    parts: list[Part] = [finding(found)]
    if shown:
        parts.append(_table(found, shown))
    parts.append(_method(found))
    # The finding already gives the reason of a rule that is alone.
    reasons = names_by_note((name, found.rules[name].note) for name in shown if len(shown) > 1)
    parts += [f"The cut stays for {listed(names, 12)}: {why}." for why, names in reasons.items()]
    if more := len(found.ranked) - len(shown):
        parts.append(
            f"The table leaves out {counted(more, 'rule')} with a lower MCC. --json gives them all."
        )
    if constant := [name for name, rule in found.rules.items() if rule.constant]:
        parts.append(
            f"These rules are constant on the labelled {found.runs.noun}s: {listed(constant, 12)}."
        )
    return [*parts, *notes(found), *titled("By criterion", _criteria_parts(found))]


def _criteria_parts(found: Thresholds) -> list[Part]:
    """Each criterion's best rules, cut by its own labels."""
    if not found.criteria:
        return []
    tables = {name: _table(own, own.ranked[:BY_CRITERION]) for name, own in found.criteria.items()}
    table = pd.concat(tables, names=["criterion"]).reset_index("criterion")
    table["criterion"] = table["criterion"].mask(table["criterion"].duplicated(), "")
    method = (
        f"These are each criterion's best rules. {describe_intervals(found.confidence)} A new "
        f"cut's figures are held out. For all the rules, give {option('--criterion NAME')}."
    )
    return [table.reset_index(drop=True), method]


def finding(found: Thresholds) -> str:
    if found.criteria and not found.rules:
        return " ".join(f"{name}: {finding(own)}" for name, own in found.criteria.items())
    names = found.ranked
    if len(names) == 1:
        return _advice(found, names[0])
    moved = [name for name in names if found.rules[name].moved]
    said = f"The threshold moved for {len(moved):,} of the {counted(len(names), 'varying rule')}."
    if name := found.verdict_rule:
        return f"The verdict follows {name}. {_advice(found, name)} {said}"
    return f"{said} {_advice(found, (moved or names)[0])}" if names else said


def notes(found: Thresholds) -> list[str]:
    start, card, all_rows = found.start, found.scorecard, found.sampling.scores.runs
    said = [_effect_on_verdict(found)]
    if start.tuned.max_false_pass and not card.tuned.max_false_pass:
        said.append("The guarantee on false passes is void.")
    if start.certificate and not card.certificate:
        said.append(VOID)
    if Scores(found.runs).optimistic.any():
        said.append(
            f"Figures marked “start” are optimistic: those cuts have seen these {all_rows.noun}s."
        )
    said += [
        f"The figures of {name} leave out {counted(count, f'labelled {all_rows.noun}')}. "
        f"{WHY_FLATTERED}"
        for name, count in found.left_out.items()
    ]
    said += [*required_notes(card, all_rows), *label_notes(all_rows, found.sampling)]
    return [*said, all_rows.source.caveat] if all_rows.source.caveat else said


def _effect_on_verdict(found: Thresholds) -> str:
    runs, card = found.runs, found.scorecard
    if found.criteria and not found.rules:
        return f"{describe_verdict(card, runs.noun)} `tune` fits each criterion's weights too."
    if name := found.verdict_rule:
        return (
            f"The scorecard's verdict follows the cut of {name}, which has the highest "
            f"{found.goal}. A {runs.noun} passes at {name} {card.rules[name].condition}, unless a "
            "critical rule fires. No other rule has a weight. `tune` can combine several."
        )
    score = f"The scorecard passes a score of {card.threshold:{EXACT}} or more. {SCORE_DECIDES}"
    if not found.deciding:
        return (
            f"No new cut changes the scorecard's verdict. To fit the verdict, run `tune`. {score}"
        )
    flips = Scores(runs).passed != Scores(runs.with_scorecard(card)).passed
    rows = counted(int(flips.sum()), f"labelled {runs.noun}")
    return f"The scorecard's verdict changes on {rows}, through {listed(found.deciding)}. {score}"


def _advice(found: Thresholds, name: str) -> str:
    rule = found.rules[name]
    if rule.threshold.value is None or rule.unrelated:
        return f"For {name}, {rule.note}."
    said = f"Pass {name} at {_cut(rule)}"
    if rule.threshold.value == rule.start and not rule.moved:
        said = f"Keep {name} at {_cut(rule)}: {rule.note}"
    elif rule.note:
        said = (
            f"The labels suggest passing {name} at {_cut(rule)}, but its threshold stays: "
            f"{rule.note}"
        )
    return (
        f"{said}. Held out, its firings have a precision of {rule.held_out.precision.point} and a "
        f"recall of {rule.held_out.recall.point}."
    )


def _table(found: Thresholds, names: list[str]) -> pd.DataFrame:
    def cells(figures: CutFigures) -> list[str]:
        return [str(e) if e.value is not None else e.point for e in vars(figures).values()]

    rows = []
    for name in names:
        rule, start = found.rules[name], found.start.rules[name].condition
        if rule.threshold.value is None or rule.unrelated:
            rows.append([name, "start, kept", start, *cells(rule.at_start)])
        elif rule.threshold.value == rule.start and not rule.moved:
            rows.append([name, "kept", _cut(rule), *cells(rule.held_out)])
        else:
            rows.append([name, "start", start, *cells(rule.at_start)])
            fate = "new" if rule.moved else "not saved"
            rows.append(["", fate, _cut(rule), *cells(rule.held_out)])
    columns = ["rule", "cut", "passes at", "precision", "recall", "F1", "MCC"]
    return pd.DataFrame(rows, columns=columns)


def _method(found: Thresholds) -> str:
    runs, noun = found.runs.take(found.used), found.runs.noun
    said = (
        f"The figures rest on {counted(len(runs), f'labelled {noun}')} in "
        f"{counted(runs.groups.nunique(), 'group')}. {describe_intervals(found.confidence)} "
        "Precision is the share of a rule's firings that are right, and recall the share of "
        f"rejected {noun}s on which it fires. A new cut's figures are held out: each {noun} is "
        "judged by a cut chosen without its group."
    )
    if found.floors.given:
        said += (
            f" A cut meets your minimum if its own interval on these {noun}s does. The held-out "
            "interval in the table is wider, since it also allows for the other folds' cuts, and "
            "so may reach below the minimum."
        )
    if own := [name for name in found.ranked if found.rules[name].against != "label"]:
        said += f" These rules are judged by labels of their own: {listed(own, 12)}."
    return said


def _cut(rule: RuleThreshold) -> str:
    return f"{'≥' if rule.direction == 'higher' else '≤'} {rule.threshold}"
