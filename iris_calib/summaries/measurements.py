"""Measurements, and what any result says of its rules' values and of its labels."""

from collections.abc import Collection

from iris_calib._utils.display import Part, counted, listed
from iris_calib.data.guessing.uses import describe_unused, unused_judgements
from iris_calib.labels.label_sample import WHY_LEFT_OUT
from iris_calib.sampling.representation import Representation
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.stats.clusters import ENOUGH_GROUPS


def measurements_parts(runs: Measurements) -> list[Part]:
    parts: list[Part] = [
        f"{runs.source.name}: {runs.counted}, {runs.labels.count():,} labelled. "
        f"{runs.source.caveat or ''}",
        *runs.source.notes,
        *label_notes(runs),
        *value_parts(runs, runs.noun),
    ]
    if unused := describe_unused_columns(runs):
        parts.append(f"{unused} `ic.Setup` and the workbench put such columns to use.")
    return parts


def value_parts(runs: Measurements, noun: str) -> list[Part]:
    """The spread of each rule's values, and the rules that have none."""
    ran = runs.values[runs.ran]
    spread = ran.quantile([0, 0.5, 1]).T.set_axis(["lowest", "median", "highest"], axis=1)
    table = spread.map("{:.4g}".format).rename_axis("rule").reset_index()
    table.insert(1, f"{noun}s", ran.count().map("{:,}".format).to_numpy())
    return [table, *describe_idle(runs, [name for name in runs.values if name not in ran], noun)]


def describe_idle(runs: Measurements, idle: Collection[str], noun: str) -> list[str]:
    """On the rules that have no value on any `noun`, such as a "labelled row".

    Most data gives dozens of built-in rules nothing to measure, so those are only counted.
    """
    relevant, said = runs.relevant, []
    if named := [name for name in runs.scorecard.ordered if name in idle and name in relevant]:
        said.append(f"These rules have no value on any {noun}: {listed(named, 12)}.")
    if others := len(idle) - len(named):
        said.append(f"This data gives {counted(others, 'built-in rule')} nothing to measure.")
    return said


def describe_unrun(runs: Measurements, fitted: Scorecard) -> list[str]:
    """On the rules that counted under `runs`, and lost their weight for having no value there."""
    names = [n for n in runs.scorecard.counted if n not in runs.ran and n not in fitted.counted]
    if not names:
        return []
    return [
        f"These rules never ran in calibration, so they no longer count: {listed(names, 8)}. To "
        "count one in later data, give it a weight of your own."
    ]


def label_notes(runs: Measurements, sampling: Representation | None = None) -> list[str]:
    """What every result that rests on labels says of them: copies, groups, weights and ties."""
    grouping, noun, said = runs.identity.grouping, runs.noun, []
    if copies := runs.label_sample.copies_left_out:
        rows = counted(copies, f"labelled {noun}")
        said.append(f"Copies count once, which leaves out {rows}.")
    if by := " or ".join(grouping.by):
        said.append(f"{noun.capitalize()}s with the same {by} are taken as one group.")
    if not_by := " and ".join(grouping.not_by):
        said.append(
            f"{noun.capitalize()}s repeat their {not_by}, but aren't grouped by that: it would "
            f"leave under {counted(ENOUGH_GROUPS, 'group')}, or most {noun}s in one."
        )
    return [*said, *(sampling.notes() if sampling else []), *dispute_notes(runs)]


def dispute_notes(runs: Measurements) -> list[str]:
    """Where the figures don't rest on people's latest word, and why."""
    notes = []
    if corrections := runs.label_sample.corrections:
        notes.append(f"The figures leave out {counted(corrections, 'correction')}: {WHY_LEFT_OUT}")
    if ties := runs.label_sample.ties:
        notes.append(
            f"Raters are tied on {counted(ties, runs.noun)}, where a fair coin gives the label "
            "until someone settles it."
        )
    return notes


def describe_unused_columns(runs: Measurements) -> str:
    """A sentence on the likely scores and labels that no rule or role takes, or nothing."""
    read = {rule.column for rule in runs.scorecard.rules.values()}
    read |= set(runs.steps.hierarchy.long or ()) if runs.steps else set()
    return describe_unused(unused_judgements(runs.step_table, read))
