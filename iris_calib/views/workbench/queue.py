"""Which row a person is asked about next."""

from typing import Literal

import numpy as np

from iris_calib.analysis import picking
from iris_calib.labels.label_file import Action
from iris_calib.views.workbench.state import State

Order = Literal["random", "informative", "mislabelled"]


class Queue:
    """`row` is on offer, or None when none is left. The question is about `rule`, or the row."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.order: Order = "random"
        self.rule: str | None = None
        self.row: int | None = None
        self.picked: Order = "random"
        self.trail: list[tuple[int, Order]] = []
        self._passed_over: set[tuple[int, str | None]] = set()
        self.advance()

    @property
    def label(self) -> bool | None:
        """The label to show with the row. A second opinion is given without sight of the first."""
        if self.row is None:
            return None
        labels = self.state.labels
        if self.picked == "mislabelled" and not labels.reviewed()[self.row]:
            return None
        value = labels.column(self.rule)[self.row]
        return None if np.isnan(value) else bool(value)

    def waiting(self) -> np.ndarray:
        """The rows still to offer, in order."""
        state, labels = self.state, self.state.labels
        is_open = np.ones(len(labels.order), bool)
        is_open[[row for row, rule in self._passed_over if rule == self.rule]] = False
        # Only the random order reaches the held-back rows: the others would use their scores.
        if self.order != "random":
            is_open &= state.in_view
        if self.order == "mislabelled":
            is_open &= ~labels.reviewed()
            return picking.mislabelled(state.scores, labels.order[is_open[labels.order]])
        is_open &= np.isnan(labels.column(self.rule))
        rows = labels.order[is_open[labels.order]]
        if self.order == "informative":
            rows = picking.informative(state.scores, rows)
        return rows[np.argsort(labels.skipped(self.rule)[rows], kind="stable")]

    def choose(self, order: Order) -> None:
        self.order, self.rule = order, None
        self.advance()

    def ask(self, rule: str | None) -> None:
        """Ask about one rule, or about the whole row. The row stays, and the next are random."""
        self.order, self.rule = "random", rule
        if self.row is None or self.picked == "mislabelled":
            self.advance()

    def answer(self, action: Action) -> None:
        """Save the answer and move on. Clearing stays on the row, and a skip erases no label."""
        if (row := self.row) is None:
            return
        if action != "skip" or np.isnan(self.state.labels.column(self.rule)[row]):
            self.state.label(row, action, self.rule, self.picked)
        if action == "skip":
            self._passed_over.add((row, self.rule))
        if action != "clear":
            self.trail.append((row, self.picked))
            self.advance()

    def back(self) -> None:
        if self.trail:
            self.row, self.picked = self.trail.pop()

    def advance(self) -> None:
        waiting = self.waiting()
        self.row, self.picked = int(waiting[0]) if len(waiting) else None, self.order
