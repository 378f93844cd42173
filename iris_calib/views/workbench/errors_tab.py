"""The Errors tab: where the verdict is wrong on the rows in view, and what would help."""

from collections.abc import Callable
from functools import partial

import ipywidgets as w
import numpy as np
import pandas as pd

from iris_calib._utils.display import counted, listed
from iris_calib.analysis.sample import Sample
from iris_calib.error_analysis.offers import Offer
from iris_calib.error_analysis.result import Errors
from iris_calib.error_analysis.slices import Slice
from iris_calib.labelling.evidence import Evidence
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.notes import notes_of
from iris_calib.summaries.errors import (
    describe_adding,
    describe_no_rule,
    explained_errors,
    gain_name,
)
from iris_calib.views.transcript.html import transcript_html
from iris_calib.views.workbench.controls import Desk, column, parts, row, show, styled, text

INVITATION = "Look for slices with more errors, and for phrases and unused columns that would help."
STALE = "The scorecard or the labels have changed since. Search again."
CROSS_VALIDATED = (
    "Held out here means by cross-validation on the {noun}s in view, so the count may differ from "
    "the matrix above. The held-back {noun}s take no part."
)
SHARED_HEADS = ("{Noun}s", "Wrong", "Of all errors")


class ErrorsTab:
    def __init__(self, desk: Desk, open_rows: Callable[[str, np.ndarray], None]) -> None:
        self.desk, self.state, self._open_rows = desk, desk.state, open_rows
        self.found: Errors | None = None
        self._searched: Scores | None = None
        self.search = desk.button(
            "Search", self._search, f"The held-back {desk.noun}s take no part", "primary"
        )
        self.add = desk.button("", self._add, "Add the rules that clearly help", "primary")
        self.finding, self.lines = text(INVITATION, "main"), column([], "scroll")
        self.outcome = text("", "main")
        self.changes = desk.button("", self._open_changes, "Read them before you add", "link")
        self.links: list[w.Button] = []
        self._next = row([self.add, self.outcome, self.changes], "verdict")
        self.widget = column(
            [row([self.search, self.finding], "verdict"), self._next, self.lines], "tab"
        )

    def refresh(self) -> None:
        found, current = self.found, self._searched is self.state.scores
        outcome = found and current and (describe_adding(found) or describe_no_rule(found))
        show(self._next, bool(outcome))
        if found:
            self.finding.value = parts().text(found.finding if current else STALE)
            self.outcome.value = parts().text(outcome or "")
            self.add.description = f"Add {counted(len(found.added), 'rule')}"
            self.changes.description = f"Read the {len(found.changes):,}"
            show(self.add, bool(found.added))
            show(self.changes, bool(len(found.changes)))

    def _search(self) -> None:
        state = self.state
        self.search.description, self.search.disabled = "Searching…", True
        card = state.recorded_card
        if state.locked:  # Tuning again would move the locked settings.
            card = card.replace(tuned=card.tuned.model_copy(update={"unrestricted": False}))
        try:
            sample = Sample.of(state.visible.with_scorecard(card), None, 0.95)
            found = Errors.of(sample, notes_of(state.scores.runs, state.labels))
        finally:
            self.search.description, self.search.disabled = "Search", False
        self.found, self._searched, self.links = found, state.scores, []
        lines, gain = [], gain_name(found).capitalize()
        tables = {
            "slices": ("Slices", *SHARED_HEADS, "Elsewhere", "Much the same as"),
            "offers": ("Rules to add", *SHARED_HEADS, gain, "Clearly helps"),
        }
        for name, heads in tables.items():
            if each := getattr(found, name):
                lines.append(row([text(self.desk.fill(head)) for head in heads], "found", "heads"))
                lines += [self._line(found, one) for one in each]
        notes = found.notes
        if found.judged.is_held_out:
            notes = [self.desk.fill(CROSS_VALIDATED), *notes]
        lines += self._disagreements(found)
        self.lines.children = [*lines, text(" ".join(notes), "quiet", "footnote")]
        self.refresh()

    def _disagreements(self, found: Errors) -> list[w.Widget]:
        if not len(table := explained_errors(found)):
            return []
        title, every = "Disagreements", found.disagreements.index
        self.state.labels.seen.update(self._places(table.index).tolist())
        opens = partial(self._list, title, every)
        link = self.desk.button(f"Read all {len(every):,}", opens, "With their texts", "link")
        said = w.HTML(parts().disagreements(table))
        return [row([text(title, "strong"), link], "verdict"), styled(said, "disagreements")]

    def _line(self, found: Errors, one: Slice | Offer) -> w.Box:
        if isinstance(one, Slice):
            about = f"{one.false_passes:,} false passes, {one.false_fails:,} false fails"
            last = one.elsewhere.point, listed(one.alike, 2)
        else:
            about = one.marks if one.effect == "score" else f"{one.effect}, marks {one.marks}"
            last = str(one.gain), one.advice
        name = styled(w.HTML(parts().rule(one.name, about, about)), "name")
        opens = partial(self._open, found, one)
        self.links.append(self.desk.button(f"{one.rows:,}", opens, "Read these", "link"))
        cells = str(one.error_rate), f"{one.share_of_errors:.0%}", *last
        example = styled(w.HTML(self._example(found, one)), "example")
        return row([name, self.links[-1], *(text(cell) for cell in cells), example], "found")

    def _example(self, found: Errors, one: Slice | Offer) -> str:
        """The transcript of its first row with a wrong verdict, if that has any text."""
        labels, runs = self.state.labels, self.state.scores.runs
        for place in self._places(found.rows(one, wrong=True).index[:1]).tolist():
            evidence = Evidence(runs, place)
            if html := transcript_html(evidence.transcript(marked=True)):
                labels.seen.add(place)
                passed = self.state.label_values[place] == 0
                remarks = evidence.remarks(labels.notes(place))
                return parts().example(runs.noun, labels.ids.iloc[place], passed, remarks, html)
        return ""

    def _open(self, found: Errors, one: Slice | Offer) -> None:
        """The rows with a wrong verdict come first."""
        wrong, every = (found.rows(one, wrong=only).index for only in (True, False))
        self._list(one.name, wrong.append(every.difference(wrong)))

    def _open_changes(self) -> None:
        if self.found:
            self._list("Verdicts that Add would change", self.found.changes.index)

    def _list(self, title: str, index: pd.Index) -> None:
        self._open_rows(title, self._places(index))

    def _places(self, index: pd.Index) -> np.ndarray:
        return self.state.scores.runs.table.index.get_indexer(index)

    def _add(self) -> None:
        if (found := self.found) and self._searched is self.state.scores:
            self.state.edit(found.scorecard)
            self.desk.say(f"Added {listed(found.added)}, for a {gain_name(found)} of {found.gain}.")
