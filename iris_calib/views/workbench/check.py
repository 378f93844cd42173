"""The final check on the groups that were held back, and its tab."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from iris_calib._utils.display import Part, Shown, counted
from iris_calib._utils.errors import InputError
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.stats.agreement import VerdictSummary
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.ranks import RankSummary
from iris_calib.summaries.measurements import dispute_notes
from iris_calib.summaries.tables import rank_cells, summary_table
from iris_calib.tuning.objectives.labelled_rows import BALANCED
from iris_calib.tuning.objectives.ranking import rated_rows
from iris_calib.views.workbench.agreement import CONFIDENCE
from iris_calib.views.workbench.controls import Desk, column, parts, row, text
from iris_calib.views.workbench.recording import same_settings
from iris_calib.views.workbench.state import State


@dataclass(frozen=True, repr=False)
class FinalCheck(Shown):
    """How the scorecard and the starting one agree with people on the held-back rows.

    Attributes:
        scorecard: The scorecard that was checked.
        summary: Its figures.
        start: The starting scorecard's figures.
        gain: The change in the balanced accuracy where that is given, or else in agreement.
        looks: How many checks these rows have had, with this one, in this file or a copy.
        optimistic: Why the figures may flatter. It is empty if nothing suggests so.
        caveat: What to know about the data, such as that a model labelled it.
        balanced: The balanced accuracy now and at the start, where that is the goal.
        ranks: Where the rows have only grades, the score's rank correlations with them, now and
            at the start. `gain` is then the change in Spearman's.
        notes: How many of the held-back labels are ties, or leave out a correction.
        criterion: The criterion that was checked, if it wasn't the overall verdict.
    """

    scorecard: Scorecard
    summary: VerdictSummary
    start: VerdictSummary
    gain: Estimate
    looks: int
    optimistic: str
    caveat: str | None
    balanced: tuple[Estimate, Estimate] | None = None
    notes: tuple[str, ...] = ()
    ranks: tuple[RankSummary, RankSummary] | None = None
    criterion: str | None = None

    @property
    def basis(self) -> str:
        if self.ranks:
            return counted(self.ranks[0].spearman.n, "held-back grade")
        labels = counted(self.summary.agreement.n, "held-back label")
        return f"{labels} for {self.criterion}" if self.criterion else labels

    @property
    def finding(self) -> str:
        if not (self.gain.above(0) or self.gain.below(0)):
            return "These labels show no clear difference from the starting scorecard"
        how, often = ("higher", "more") if self.gain.above(0) else ("lower", "less")
        if self.ranks:
            return f"Its correlation with the grades is {how} than the starting scorecard's"
        if self.balanced:
            return f"Its balanced accuracy is {how} than the starting scorecard's"
        return f"It agrees with people {often} often than the starting scorecard"

    def _parts(self) -> list[Part]:
        table = summary_table({"start": self.start, "now": self.summary})
        if self.balanced:
            table.insert(1, "balanced accuracy", [str(each) for each in self.balanced[::-1]])
        if self.ranks:
            pairs = zip(("start", "now"), self.ranks[::-1], strict=True)
            rows = [{"verdict": name} | rank_cells(ranks, "grade") for name, ranks in pairs]
            table = pd.DataFrame(rows).map(str)
        return [
            f"Final check on {self.basis}, look {self.looks}. {self.finding}: {self.gain}.",
            table.rename(columns={"verdict": "scorecard"}),
            *filter(None, [self.optimistic, *self.notes, self.caveat]),
        ]


def final_check(state: State) -> FinalCheck:
    held, noun = state.sample(~state.in_view), state.scores.runs.noun
    if state.in_view.all():
        raise InputError(f"No {noun}s are held back. Open the workbench with a larger hold_back.")
    grades = rated_rows(state.scores.runs).among(~state.in_view)
    rows = held.rows if len(held.rows) else np.flatnonzero(~np.isnan(grades.ratings))
    if not len(rows):
        raise InputError(f"No held-back {noun} has a label yet. Label {noun}s in the random order.")
    now, start, fingerprint = state.scores, state.start, state.whole.scorecard.fingerprint
    state.labels.add_look(rows[0], fingerprint)
    looks, reasons = state.looks(), []
    if tuned_on := int((now.optimistic | start.optimistic)[rows].sum()):
        whose = "starting scorecard" if start.optimistic[rows].any() else "scorecard"
        reasons.append(f"the {whose} was tuned on {tuned_on:,} of these {noun}s")
    if others := len(set(looks) - {fingerprint}):
        reasons.append(f"these {noun}s have already checked {counted(others, 'other scorecard')}")
    balanced = state.balanced and len(set(held.labels)) == 2
    check = FinalCheck(
        state.card,
        held.summary(now.passed),
        held.summary(start.passed),
        (held.for_goal(BALANCED) if balanced else held).gain(now.passed, start.passed),
        len(looks),
        f"Optimistic: {', and '.join(reasons)}." if reasons else "",
        now.runs.source.caveat,
        (held.balanced(now.passed), held.balanced(start.passed)) if balanced else None,
        tuple(dispute_notes(now.runs.take(~state.in_view))),
        criterion=state.criterion,
    )
    if len(held.rows):
        return check
    ranks = grades.summary(now.score, CONFIDENCE), grades.summary(start.score, CONFIDENCE)
    return replace(check, ranks=ranks, gain=grades.lead(now.score, start.score, CONFIDENCE))


class CheckTab:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.state = desk, desk.state
        self._checks: dict[str | None, FinalCheck] = {}
        self.button = desk.button("Run the final check", self.run, "", "primary")
        self._about, self.result = text("", "quiet"), text("", "scroll")
        side = column([self._about, self.button], "aside")
        self.widget = row([side, column([self.result], "main")], "tab")

    @property
    def last(self) -> FinalCheck | None:
        return self._checks.get(self.state.criterion)

    def run(self) -> FinalCheck:
        check = self._checks[self.state.criterion] = final_check(self.state)
        self.refresh()
        return check

    def refresh(self) -> None:
        state, last = self.state, self.last
        held, looks = np.count_nonzero(~state.in_view), len(state.looks())
        self._about.value = parts().checking(held, looks, self.desk.noun)
        self.result.value = (
            parts().checked(last, stale=not same_settings(last.scorecard, state.card))
            if last
            else parts().empty("Tune first. Check once, when you are done.")
        )
