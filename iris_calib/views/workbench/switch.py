"""The buttons that put the overall verdict or one criterion on show, with each one's figure."""

from functools import partial

import ipywidgets as w
import numpy as np

from iris_calib.scorecard.verdict import Scores
from iris_calib.tuning.objectives.labelled_rows import LabelledRows
from iris_calib.tuning.plan import default_goal
from iris_calib.views.workbench.controls import Desk, row, show, styled


class Switch:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.state = desk, desk.state
        self.buttons: dict[str | None, w.Button] = {}
        self.widget = row([], "switch")
        # Each criterion's labels in view, and the verdicts that its figure was last worked out for.
        self._samples: dict[str, LabelledRows] = {}
        self._passed: dict[str, np.ndarray] = {}
        self._rare: dict[str, bool] = {}
        self._votes: object = None

    def refresh(self) -> None:
        state = self.state
        show(self.widget, bool(state.criteria))
        if not state.criteria:
            return
        if (names := [None, *state.criteria]) != list(self.buttons):
            hint = "The verdict on the whole"
            self.buttons = {
                name: self.desk.button(name or "Overall", partial(state.switch, name), hint)
                for name in names
            }
            self.widget.children, self._votes = list(self.buttons.values()), None
        for name, button in self.buttons.items():
            styled(button, *(["chosen"] if name == state.criterion else []))
        if self._votes is not state.whole.votes:
            self._votes, self._samples, self._passed = state.whole.votes, {}, {}
        # A criterion's slider moves no other criterion.
        if state.criterion and state.dragging and self._passed:
            self._update(state.criterion, state.scores)
        else:
            for name, scores in state.overall.criteria.items():
                self._update(name, scores)

    def _update(self, name: str, scores: Scores) -> None:
        if name in self._passed and np.array_equal(self._passed[name], scores.passed):
            return
        if name not in self._samples:
            in_view = self.state.in_view
            self._samples[name] = self.state.sample(in_view, scores.runs)
            self._rare[name] = default_goal(scores.runs, among=in_view) == "balanced"
        self._passed[name], sample, button = scores.passed, self._samples[name], self.buttons[name]
        # It is the figure that the overview leads with, once the criterion is on show.
        if self._rare[name] or scores.scorecard.tuned.goal == "balanced":
            figure, what, mark = sample.balanced(scores.passed), "Balanced accuracy", " balanced"
        else:
            figure, what, mark = sample.agreement(scores.passed), "Agreement", ""
        if figure.value is None:
            button.description, button.tooltip = name, "It needs more random labels for a figure."
        else:
            button.description = f"{name} {figure.value:.0%}{mark}"
            button.tooltip = f"{what} on its {len(sample.rows):,} random labels in view: {figure}"
