"""The Label tab: one row at a time, with no sign of its verdict or of anyone else's label."""

from collections.abc import Callable
from functools import partial

import ipywidgets as w
import numpy as np

from iris_calib.labels.label_file import Answer
from iris_calib.views import evidence
from iris_calib.views.workbench.controls import Desk, column, parts, row, show, text
from iris_calib.views.workbench.progress import progress
from iris_calib.views.workbench.queue import Order, Queue
from iris_calib.views.workbench.state import GRADE

# Each order's name, what it is for, and what is said when it has run out.
ORDERS: dict[Order, tuple[str, str, str]] = {
    "random": (
        "At random",
        "A fair sample: these labels give the figures and the final check.",
        "No unlabelled row is left. Try a single rule, or the likely mislabelled.",
    ),
    "informative": (
        "Most informative",
        "The closest calls. They train auto-tune, and give no figures. Auto-tune every 20 or so.",
        "No unlabelled row is left in view.",
    ),
    "review": (
        "In the review band",
        "Rows that the scorecard leaves to a person. They train auto-tune, and give no figures.",
        "No unlabelled row in view is in a review band. Tuning with max_error= gives one.",
    ),
    "mislabelled": (
        "Likely mislabelled",
        "Labels that deserve a second opinion. The figures take it only from a second person.",
        "No more labels look doubtful.",
    ),
    "disputed": (
        "Disputes",
        "Ties, and other people's corrections. Your answer settles the row.",
        "No dispute is waiting for you.",
    ),
}
ACTIONS: dict[Answer, str] = {
    "pass": "Acceptable (P)",
    "fail": "Not acceptable (F)",
    "skip": "Leave a row that you can't judge (S)",
    "clear": "Remove your label from this row",
}
WIDTHS = [(f"±{points} points", points / 50) for points in (10, 5, 3, 2)]


class LabelTab:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.state = desk, desk.state
        self.queue = queue = Queue(self.state)
        self._turn = self._drawn = 0
        self.rater = desk.on(
            w.Text(placeholder="Your name", continuous_update=False, tooltip="Who is labelling"),
            partial(self._move, queue.sign_in),
        )
        orders = [(name, order) for order, (name, *_) in ORDERS.items()]
        self.order = desk.choice(orders, partial(self._move, queue.choose), "Order")
        self.question = desk.choice([], partial(self._move, queue.ask), "What to label")
        self.width = desk.choice(WIDTHS, lambda _: self.refresh(), "The interval that you want")
        with desk.writing():
            self.width.value = 0.1
        self.buttons = {
            action: self._button(action.capitalize(), hint, action, queue.answer, action)
            for action, hint in ACTIONS.items()
        }
        low, high = self._scale = self.state.scale or (1, 5)
        self.grades = {
            grade: self._button(str(grade), "", f"grade-{grade}", queue.answer, "grade", grade)
            for grade in range(low, high + 1)
        }
        self.back = self._button("Back", "The row before (B)", "back", queue.back)
        self.note = desk.on(w.Text(placeholder="Note", continuous_update=False), self._noted)
        self.reveal = desk.check("Show personal data", lambda _: self.refresh())
        self.detail, self._progress = text("", "page"), text("", "quiet")
        choices = {
            "Who": self.rater,
            "Offer": self.order,
            "Judge": self.question,
            "Aim": self.width,
        }
        captioned = [row([text(name, "caption"), choice]) for name, choice in choices.items()]
        answers = [*self.grades.values(), *self.buttons.values(), self.back]
        side = column([*captioned, self._progress], "aside")
        main = column([self.detail, row([*answers, self.note, self.reveal], "foot")], "main")
        self.widget = row([side, main], "tab", "labelling")

    def refresh(self) -> None:
        state, queue, labels, row = self.state, self.queue, self.state.labels, self.queue.row
        self._drawn = self._turn
        rules = [(name, name) for name in state.card.rules]
        options = [("the whole output", None), ("its grade", GRADE), *rules]
        if queue.rule not in [rule for _, rule in options]:
            queue.ask(None)
            row = queue.row
        with self.desk.writing():
            self.question.options = options
            self.question.index = [rule for _, rule in options].index(queue.rule)
            self.order.value, self.rater.value = queue.order, labels.rater
            self.note.value = "" if row is None else labels.note(row)
        for control in (*self.buttons.values(), *self.grades.values(), self.note):
            control.disabled = row is None
        for button in self.grades.values():
            show(button, queue.rule == GRADE)
        for action in ("pass", "fail"):
            show(self.buttons[action], queue.rule != GRADE)
        label = queue.label
        self.buttons["clear"].disabled = label is None
        self.back.disabled = not queue.trail
        _, about, ran_out = ORDERS[queue.order]
        standing = parts().labelling(
            about=about,
            labelled=np.count_nonzero(~np.isnan(labels.column(queue.column))),
            rows=len(labels.table),
            progress=progress(state, queue.column, self.width.value),
            disputes=len(labels.disputes(queue.column)),
            graded=queue.rule == GRADE,
            path=labels.path,
        )
        self._progress.value = self.desk.worded(standing)
        if row is None:
            self.detail.value = parts().empty(self.desk.worded(ran_out))
            return
        rule = state.card.rules.get(queue.rule or "")
        runs, reveal = state.scores.runs, self.reveal.value
        others = {who: note for who, note in labels.notes(row).items() if note != labels.note(row)}
        self.detail.value = parts().asked(
            name=labels.ids.iloc[row],
            turn=self._turn,
            rule=queue.rule if rule else None,
            scale=self._scale if queue.rule == GRADE else None,
            sign=labels.ledger.sign,
            about=rule.definition.about if rule else "",
            label=label,
            texts=evidence.texts(runs, row, reveal=reveal, marked=False, longest=None),
            notes=evidence.notes(runs, row, others, reveal=reveal),
            disputed=queue.picked == "disputed",
        )

    def _button(
        self, name: str, hint: str, kind: str, step: Callable[..., None], *values: object
    ) -> w.Button:
        return self.desk.button(name, partial(self._move, step, *values), hint, kind, "answer")

    def _move(self, step: Callable[..., None], *values: object) -> None:
        # keys.js takes no further answer until the row is drawn anew, even if this one fails.
        self._turn += 1
        with self.desk.writing():
            self.reveal.value = False
        row, column, labels = self.queue.row, self.queue.column, self.state.labels
        before = None if row is None else labels.tally(row, column).corrected
        try:
            step(*values)
        finally:
            if self._drawn != self._turn:
                self.refresh()
        if row is not None and not before and labels.tally(row, column).corrected:
            self.desk.say(labels.tally(row, column).outcome)

    def _noted(self, note: str) -> None:
        if self.queue.row is not None:
            self.state.labels.set_note(self.queue.row, note)
