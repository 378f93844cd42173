"""What an analysis rests on: its rows and labels, and whether tuning has seen them."""

from iris_calib._utils.display import counted
from iris_calib.analysis.basis import ENOUGH_ROWS, Basis
from iris_calib.analysis.sample import Sample
from iris_calib.scoring.departures import describe_redefined
from iris_calib.stats.clusters import ENOUGH_GROUPS
from iris_calib.summaries.measurements import label_notes
from iris_calib.summaries.scores import describe_undecided
from iris_calib.summaries.tables import describe_intervals


def describe_sample(sample: Basis, caveat: bool = True) -> str:
    """What the figures rest on, and what was left out of them."""
    runs, groups = sample.runs, sample.count_groups()
    rated = runs.label_sample.ratings().count()
    said = [
        f"{runs.source.name}: {runs.counted}"
        + (f" in {counted(groups, 'group')}" if groups < len(runs) else "")
        + (f", {rated:,} rated" if rated else "")
        + f", {sample.labelled.sum():,} labelled.",
        describe_implied(sample),
        sample.scores.caveat if caveat else None,
        *label_notes(runs, sample.representation),
    ]
    if left_out := sample.left_out:
        said.append(
            f"The figures leave out {counted(left_out, 'targeted label')}, since only a random "
            "sample gives estimates."
        )
    said.append(describe_undecided(sample.scores))
    return " ".join(filter(None, said))


def describe_basis(sample: Basis, caveat: bool = True) -> str:
    """The same, and how to read the intervals."""
    return f"{describe_sample(sample, caveat)} {describe_intervals(sample.confidence)}"


def describe_implied(sample: Basis) -> str | None:
    if not sample.is_implied:
        return None
    noun, labelled = sample.runs.noun, int(sample.labelled.sum())
    return (
        f"Nobody gave overall labels, so they are implied: a {noun} is acceptable if it is so on "
        f"every criterion. That takes each one's label, which {counted(labelled, noun)} "
        f"{'has' if labelled == 1 else 'have'}."
    )


def describe_tuning(sample: Sample) -> str | None:
    """Which figures the tuning makes optimistic, and what stands in for them."""
    if not sample.tuned_on:
        return None
    labelled, card, noun = int(sample.labelled.sum()), sample.runs.scorecard, sample.runs.noun
    some = "all" if sample.tuned_on == labelled else f"{sample.tuned_on:,} of the"
    said: list[str | None] = [
        f"The scorecard was tuned on the groups of {some} {counted(labelled, f'labelled {noun}')}, "
        "so its own verdicts on them are optimistic."
    ]
    lacking = int((sample.labelled & ~sample.held_out).sum())
    if lacking < sample.tuned_on:
        said.append(
            f"In the held-out figures, each {noun} is judged by a scorecard that was tuned without "
            "its group, so their intervals are a little wider."
        )
    if card.data.profile:
        said.append(describe_redefined(card.data.profile.redefined(card.rules)))
    if sample.only_optimistic:
        said.append(
            f"No held-out verdicts exist for these settings and {noun}s: tune again, or label "
            f"{noun}s from new groups."
        )
    elif lacking:
        said.append(
            f"The held-out figures leave out {counted(lacking, noun)} with no such verdict."
        )
    return " ".join(filter(None, said))


def describe_thin(noun: str) -> str:
    return f"A thin slice rests on fewer than {ENOUGH_ROWS} {noun}s or {ENOUGH_GROUPS} groups."
