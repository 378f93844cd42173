"""The Rows tab: the rows behind a count, and why each got its verdict."""

from functools import partial

import ipywidgets as w
import numpy as np

from iris_calib.labels.label_file import Answer
from iris_calib.scorecard.verdict import Scores
from iris_calib.views import evidence
from iris_calib.views.sessions import SessionTree
from iris_calib.views.workbench.controls import Desk, Pager, column, parts, row, show, text
from iris_calib.views.workbench.state import CELLS

FLIPPED = "flipped by the last change"
LISTS = ("false passes", "false fails", FLIPPED, "agreed passes", "agreed fails")
# Stands for the rows that another tab has chosen.
CHOSEN = "chosen"
PAGE = 25


class RowsTab:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.state = desk, desk.state
        names = [(desk.worded(n.capitalize()), n) for n in (*LISTS, "undecided", "all rows")]
        self.which = desk.choice(names, self._chosen, "Which rows")
        self._chosen_rows = np.zeros(0, int)
        self.rows = desk.on(w.Select(tooltip="Rows"), self._opened)
        self.pager = Pager(desk, PAGE, self.refresh)
        self.reveal = desk.check("Show personal data", lambda _: self._explain())
        self.detail = text("", "scroll")
        self.relabel = {
            action: desk.button(action.capitalize(), partial(self._label, action), "", "answer")
            for action in ("pass", "fail", "clear")
        }
        hint = "Estimates keep the first label, since you have now seen the verdict."
        self._actions = row(
            [text("Change its label:", hint=hint), *self.relabel.values(), self.reveal], "foot"
        )
        self.widget = row(
            [
                column([self.which, self.rows, self.pager.widget], "aside"),
                column([self.detail, self._actions], "main"),
            ],
            "tab",
        )

    def refresh(self) -> None:
        state, which, opened = self.state, self.which.value, self.rows.value
        if which in CELLS or which == FLIPPED:
            chosen = state.flipped() if which == FLIPPED else state.cell(which)
        else:
            chosen = state.in_view & (state.scores.undecided | (which == "all rows"))
        listed = self._chosen_rows if which == CHOSEN else state.listed(chosen)
        rows = listed[self.pager.page(len(listed))].tolist()
        state.labels.seen.update(rows)
        place = rows.index(opened) if opened in rows else min(self.rows.index or 0, len(rows) - 1)
        with self.desk.writing():
            self.rows.options = [(self._entry(row), row) for row in rows]
            self.rows.index = place if rows else None
            self.reveal.value &= self.rows.value == opened
        self._explain()

    def list_chosen(self, name: str, rows: np.ndarray) -> None:
        """List these rows, in this order, in place of those that were chosen last."""
        self._chosen_rows = rows
        with self.desk.writing():
            usual = (option for option in self.which.options if option[1] != CHOSEN)
            self.which.options = [*usual, (name, CHOSEN)]
            self.which.value = CHOSEN
        self._chosen(CHOSEN)

    def _chosen(self, _: str) -> None:
        self.pager.start = 0
        with self.desk.writing():
            self.rows.index = None
        self.refresh()

    def _opened(self, _: int) -> None:
        with self.desk.writing():
            self.reveal.value = False
        self._explain()

    def _entry(self, row: int) -> str:
        scores = self.state.scores
        score = "none" if np.isnan(scores.score[row]) else f"{scores.score[row]:.2f}"
        start = evidence.preview(scores.runs, row) or f"Row {self.state.labels.ids.iloc[row]}"
        return f"{score}  {start}"

    def _explain(self) -> None:
        state, scores, row = self.state, self.state.scores, self.rows.value
        show(self._actions, row is not None)
        if row is None:
            self.detail.value = parts().empty(self.desk.worded("There are no such rows."))
            return
        runs, reveal = scores.runs, self.reveal.value
        tree = SessionTree(Scores(runs.take([row])))._repr_html_() if runs.steps else ""
        self.detail.value = parts().explained(
            name=state.labels.ids.iloc[row],
            tree=tree,
            score=None if np.isnan(scores.score[row]) else scores.score[row],
            threshold=state.card.threshold,
            passed=scores.passed[row],
            undecided=scores.undecided[row],
            lacking=[name for name, rows in scores.lacking.items() if rows[row]],
            label=state.label_values[row],
            votes=state.labels.votes(row),
            notes=evidence.notes(runs, row, state.labels.notes(row), reveal=reveal),
            texts=evidence.texts(runs, row, reveal=reveal),
            lines=evidence.lines(runs, row, reveal=reveal),
        )

    def _label(self, action: Answer) -> None:
        labels, row = self.state.labels, self.rows.value
        self.state.label(row, action)
        outcome = labels.tally(row).outcome
        if not outcome and action != "clear" and not labels.work.fair()[row]:
            outcome = "It trains auto-tune. The figures leave it out, as it wasn't drawn at random."
        saved = f"Saved the label of row {labels.ids.iloc[row]} in {labels.path.name}."
        self.desk.say(f"{saved} {outcome}", "warning" if outcome else "")
