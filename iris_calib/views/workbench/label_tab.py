"""The Label tab: one row at a time, with no sign of its verdict."""

from collections.abc import Callable
from functools import partial

import ipywidgets as w
import numpy as np

from iris_calib.labels.label_file import Action
from iris_calib.views.workbench import evidence
from iris_calib.views.workbench.controls import Desk, column, parts, row, text
from iris_calib.views.workbench.queue import Order, Queue

ORDERS: dict[Order, tuple[str, str]] = {
    "random": (
        "At random",
        "A fair sample: these labels give the figures and the final check. Start here.",
    ),
    "informative": (
        "Most informative",
        "The closest calls. These labels train auto-tune, but are left out of the figures. "
        "Auto-tune every 20 labels or so, to find the next close calls.",
    ),
    "mislabelled": (
        "Likely mislabelled",
        "Labelled rows that deserve a second opinion. The new label trains auto-tune, and the "
        "figures keep the first.",
    ),
}
ACTIONS: dict[Action, str] = {
    "pass": "Acceptable",
    "fail": "Not acceptable",
    "skip": "Leave a row that you can't judge",
    "clear": "Remove this row's label",
}


class LabelTab:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.state = desk, desk.state
        self.queue = Queue(self.state)
        orders = [(name, order) for order, (name, _) in ORDERS.items()]
        self.order = desk.choice(orders, partial(self._move, self.queue.choose), "Order")
        self.question = desk.choice([], partial(self._move, self.queue.ask), "What to label")
        self.buttons = {
            action: desk.button(
                action.capitalize(), partial(self._move, self.queue.answer, action), hint, action
            )
            for action, hint in ACTIONS.items()
        }
        self.back = desk.button("Back", partial(self._move, self.queue.back), "The row before")
        self.note = desk.on(w.Text(placeholder="Note", continuous_update=False), self._noted)
        self.reveal = desk.check("Show personal data", lambda _: self.refresh())
        self.detail, self._progress = text("", "scroll"), text("", "quiet")
        choices = [
            row([text(name, "caption"), choice])
            for name, choice in (("Offer", self.order), ("Judge", self.question))
        ]
        foot = row([*self.buttons.values(), self.back, self.note], "foot")
        side = column([*choices, self._progress, self.reveal], "aside")
        self.widget = row([side, column([self.detail, foot], "main")], "tab")

    def refresh(self) -> None:
        state, queue, labels, row = self.state, self.queue, self.state.labels, self.queue.row
        rules = [(name, name) for name in state.card.rules]
        with self.desk.writing():
            self.question.options = options = [("the whole output", None), *rules]
            self.question.index = next((i for i, o in enumerate(options) if o[1] == queue.rule), 0)
            self.order.value = queue.order
            self.note.value = "" if row is None else labels.note(row)
        for control in (*self.buttons.values(), self.note):
            control.disabled = row is None
        self.buttons["clear"].disabled = queue.label is None
        self.back.disabled = not queue.trail
        self._progress.value = parts().labelling(
            about=ORDERS[queue.order][1],
            labelled=np.count_nonzero(~np.isnan(labels.column(queue.rule))),
            rows=len(labels.table),
            path=labels.path,
            rater=labels.rater,
        )
        if row is None:
            self.detail.value = parts().empty(
                "No more labels look doubtful."
                if queue.order == "mislabelled"
                else "No unlabelled row is left. Try a single rule, or the likely mislabelled."
            )
            return
        rule = state.card.rules.get(queue.rule or "")
        self.detail.value = parts().asked(
            name=labels.ids.iloc[row],
            rule=queue.rule,
            about=rule.definition.about if rule else "",
            label=queue.label,
            texts=evidence.texts(state.scores.runs, row, reveal=self.reveal.value, marked=False),
        )

    def _move(self, step: Callable[..., None], *values: object) -> None:
        step(*values)
        with self.desk.writing():
            self.reveal.value = False
        self.refresh()

    def _noted(self, note: str) -> None:
        if self.queue.row is not None:
            self.state.labels.set_note(self.queue.row, note)
