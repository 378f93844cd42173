"""The final check, on the groups that were held back."""

from dataclasses import dataclass

from iris_calib._utils.display import Part, Shown, counted
from iris_calib._utils.errors import InputError
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.stats.agreement import VerdictSummary, summary_table
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.intervals import difference
from iris_calib.views.workbench.state import State


@dataclass(frozen=True, repr=False)
class FinalCheck(Shown):
    """How the scorecard and the starting one agree with people on the held-back rows.

    Attributes:
        scorecard: The scorecard that was checked.
        summary: Its figures.
        start: The starting scorecard's figures.
        gain: The change in agreement.
        looks: How many checks there have been, with this one.
        optimistic: Why the figures may flatter. It is empty if nothing suggests so.
        caveat: What to know about the data, such as that a model labelled it.
    """

    scorecard: Scorecard
    summary: VerdictSummary
    start: VerdictSummary
    gain: Estimate
    looks: int
    optimistic: str
    caveat: str | None

    @property
    def finding(self) -> str:
        if self.gain.above(0):
            return "It agrees with people more often than the starting scorecard"
        if self.gain.below(0):
            return "It agrees with people less often than the starting scorecard"
        return "These labels show no clear difference from the starting scorecard"

    def _parts(self) -> list[Part]:
        rows = counted(self.summary.agreement.n, "held-back label")
        table = summary_table({"start": self.start, "now": self.summary})
        return [
            f"Final check on {rows}, look {self.looks}. {self.finding}: {self.gain}.",
            table.rename(columns={"verdict": "scorecard"}),
            *filter(None, [self.optimistic, self.caveat]),
        ]


def final_check(state: State) -> FinalCheck:
    held = state.sample(~state.in_view)
    if state.in_view.all():
        raise InputError("No rows are held back. Open the workbench with a larger hold_back.")
    if not len(held.rows):
        raise InputError("No held-back row has a label yet. Label rows in the random order.")
    now, start, fingerprint = state.scores, state.start, state.card.fingerprint
    state.labels.add_look(held.rows[0], fingerprint)
    looks, reasons = state.labels.looks(), []
    if tuned_on := int((now.optimistic | start.optimistic)[held.rows].sum()):
        whose = "starting scorecard" if start.optimistic[held.rows].any() else "scorecard"
        reasons.append(f"the {whose} was tuned on {tuned_on:,} of these rows")
    if others := len(set(looks) - {fingerprint}):
        reasons.append(f"these rows have already checked {counted(others, 'other scorecard')}")
    right_now, right_before = (scores.passed[held.rows] == held.labels for scores in (now, start))
    return FinalCheck(
        state.card,
        held.summary(now.passed),
        held.summary(start.passed),
        difference(right_now, right_before, held.groups, weights=held.design),
        len(looks),
        f"Optimistic: {', and '.join(reasons)}." if reasons else "",
        now.runs.source.caveat,
    )
