"""The workbench on pairs. It has only the tabs that make sense there.

No figure stands above the tabs. A rater who saw one move would learn whose output they had chosen.
"""

from functools import partial
from typing import Any

import numpy as np

from iris_calib._utils.display import Part, as_html
from iris_calib.analysis.pairs.accuracy import PairAccuracy
from iris_calib.analysis.pairs.raters import PairRaters
from iris_calib.analysis.pairs.sample import PairSample
from iris_calib.analysis.pairs.win_rates import WinRates
from iris_calib.data.table import PREFERENCE
from iris_calib.summaries import pair_accuracy, pair_raters, win_rates
from iris_calib.summaries.sample import describe_basis
from iris_calib.summaries.tables import titled
from iris_calib.views.workbench.agreement_tab import answer_parts
from iris_calib.views.workbench.controls import Desk, Dial, column, parts, row, text
from iris_calib.views.workbench.pair_state import PairState
from iris_calib.views.workbench.pair_tab import PairTab
from iris_calib.views.workbench.screen import Screen
from iris_calib.views.workbench.tune_tab import LOCK, TuneTab

ABOUT_TUNING = (
    "The higher score wins, and a vetoed output loses. In the small charts, the outputs that "
    "people preferred are above the line."
)
NO_PREFERENCES = (
    "Label some pairs, and this tab will say which agent people prefer, how often the scorecard "
    "agrees with them, and how well they agree with each other."
)


class ResultsTab:
    def __init__(self, state: PairState) -> None:
        self.state, self.figures = state, text("", "scroll")
        self.widget = column([self.figures], "tab", "agreement")

    def refresh(self) -> None:
        if self.state.sync_labels():
            return  # That has drawn this tab.
        sample = PairSample.of(self.state.as_read.with_scorecard(self.state.scorecard), 0.95)
        self.figures.value = as_html(
            _results(sample) if sample.labelled.any() else [NO_PREFERENCES]
        )


def _results(sample: PairSample) -> list[Part]:
    rates, accuracy, raters = WinRates.of(sample), PairAccuracy.of(sample), PairRaters(sample)
    found = [*pair_accuracy.agreement_finding(accuracy), *pair_accuracy.judge_findings(accuracy)]
    sections: dict[str, list[Part]] = {}
    if rates.has_figures:
        finding = " ".join(win_rates.win_finding(rates))
        sections["Win rate"] = [finding, *win_rates.win_tables(rates)]
    sections["The scorecard"] = [" ".join(found), *pair_accuracy.agreement_parts(accuracy)]
    sections["Judges"] = pair_accuracy.judge_parts(accuracy)
    if raters.shared.any():
        alpha = pair_raters.describe_alpha(raters)
        sections["Between the raters"] = [alpha, *pair_raters.agreement_parts(raters)]
    sections["Who has answered"] = answer_parts(sample.runs.votes)
    return [
        *(part for title, section in sections.items() for part in titled(title, section)),
        describe_basis(sample),
        *filter(None, [sample.few_groups(sample.labelled), *sample.representation.warnings]),
    ]


class PairTuneTab(TuneTab):
    """With the margin for ties in place of the pass mark, on which preferences have no bearing."""

    state: PairState

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self.figures = text("", "standing")
        self.margin = Dial(desk, self.state.set_tie_margin, "Margin for ties")
        self.margin_lock = desk.check("Lock", partial(self.state.lock, "tie_margin"), LOCK)
        ties = text("Two outputs tie if their scores are within", "strong")
        margin = row([ties, self.margin.slider, self.margin.box, self.margin_lock], "verdict")
        self.widget.children = self.figures, margin, *self.widget.children[1:]

    def _deciding(self) -> str:
        return ABOUT_TUNING

    def _update(self) -> None:
        super()._update()
        state, margin = self.state, self.state.card.tie_margin or 0
        now, start = map(state.agreement, (state.scores, state.start))
        self.figures.value = parts("pairs").figures(now, start)
        with self.desk.writing():
            self.margin.show(margin, 0, max(margin, 0.5), 0.005)
            self.margin_lock.value = "tie_margin" in state.locked


class PairScreen(Screen):
    state: PairState

    def _build(self) -> tuple[dict[str, Any], str]:
        state, desk = self.state, self.desk
        self.label: Any = PairTab(desk, state)
        self.results, self.tune = ResultsTab(state), PairTuneTab(desk)
        self.aims.widget.children = [self.aims.learn]
        labelled = np.all(state.pairs.votes.labelled(PREFERENCE))
        tabs = {"Label": self.label, "Results": self.results, "Tune": self.tune}
        return tabs, "Results" if labelled else "Label"
