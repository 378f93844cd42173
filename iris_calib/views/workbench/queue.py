"""Which row a person is asked about next."""

from typing import Literal

import numpy as np

from iris_calib.analysis import picking
from iris_calib.labels.label_file import Answer
from iris_calib.views.workbench.state import GRADE, State, column_of

Order = Literal["random", "informative", "review", "mislabelled", "disputed"]


class Queue:
    """`row` is on offer, or None when none is left. `rule` is a rule's name, `GRADE` or None."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.order: Order = "random"
        self.rule: str | None = GRADE if state.scale else None
        self.row: int | None = None
        self.picked: Order = "random"
        self.trail: list[tuple[int, Order, str | None]] = []
        self._passed_over: dict[tuple[str, str], list[int]] = {}
        self.advance()

    @property
    def column(self) -> str:
        return column_of(self.rule)

    @property
    def label(self) -> float | None:
        """The rater's own answer. Nobody else's is shown, nor one that is being given again."""
        labels = self.state.labels
        if self.row is None or (self.picked != "random" and self.row in self._open()):
            return None
        return labels.own(self.row, self.column)

    def waiting(self) -> np.ndarray:
        """The rows still to offer, in order."""
        rows, scores, labels = self._open(), self.state.scores, self.state.labels
        if self.order == "informative":
            rows = picking.informative_about(scores, rows, self.column)
            rows = rows[np.argsort(labels.work.skipped(self.column)[rows], kind="stable")]
        elif self.order == "review":
            rows = rows[scores.review[rows]]
        elif self.order == "mislabelled":
            rows = picking.mislabelled(scores, rows, self.column, labels.column(self.column))
        return rows[~np.isin(rows, self._skips)]

    def choose(self, order: Order) -> None:
        self.order = order
        if self.state.labels.sync():
            self.state.count_labels()
        self.advance()

    def ask(self, rule: str | None) -> None:
        self.rule = rule
        self.advance()

    def sign_in(self, rater: str) -> None:
        self.state.labels.sign_in(rater)
        self.trail = []
        self.advance()

    def answer(self, action: Answer, grade: float | None = None) -> None:
        """Save the answer and move on. Clearing stays on the row, and a skip erases no label."""
        if (row := self.row) is None:
            return
        labels, picked = (
            self.state.labels,
            "informative" if self.picked == "review" else self.picked,
        )
        first = picked in ("random", "informative") and labels.own(row, self.column) is None
        if action != "skip" or first:
            labels.give(row, action, self.column, picked, grade)
        if action == "skip":
            self._skips.append(row)
        if action != "clear":
            self.trail.append((row, self.picked, self.rule))
            self.advance()
        self.state.count_labels()

    def back(self) -> None:
        if self.trail:
            self.row, self.picked, self.rule = self.trail.pop()

    def advance(self) -> None:
        waiting = self.waiting()
        self.row, self.picked = int(waiting[0]) if len(waiting) else None, self.order

    @property
    def _skips(self) -> list[int]:
        return self._passed_over.setdefault((self.state.labels.rater, self.column), [])

    def _open(self) -> np.ndarray:
        labels, column = self.state.labels, self.column
        if self.order == "random":
            return labels.work.waiting(column)
        if self.order == "disputed":
            return labels.disputes(column)
        is_open = labels.work.unlabelled(column)
        if self.order == "mislabelled":
            is_open = ~labels.work.reviewed(column)
        # These orders go by the scores, so they keep off the held-back rows.
        return labels.work.shuffled[(is_open & self.state.in_view)[labels.work.shuffled]]
