"""What is always in view: the scores by label, the confusion matrix and three figures."""

from collections.abc import Callable
from functools import partial

import ipywidgets as w
import numpy as np
from matplotlib.figure import Figure

from iris_calib.stats.sweeps import SCORE_EDGES, by_label
from iris_calib.views import style
from iris_calib.views.plots_histograms import Mirror
from iris_calib.views.workbench.controls import Desk, column, parts, row, styled, text
from iris_calib.views.workbench.state import CELLS

HINTS = {
    "false fails": "People accepted these rows, and the scorecard fails them.",
    "agreed passes": "People accepted these rows, and the scorecard passes them.",
    "agreed fails": "People rejected these rows, and the scorecard fails them.",
    "false passes": "People rejected these rows, and the scorecard passes them.",
}


class Overview:
    def __init__(self, desk: Desk, open_cell: Callable[[str], None]) -> None:
        self.state = desk.state
        # One figure for good, outside pyplot: building it is most of the cost of a picture.
        with style.on_a_page():
            self._figure = Figure((3.9, 1.55))
            ax = style.axes(self._figure.add_axes((0.115, 0.135, 0.87, 0.73)))
            self._mirror = Mirror(ax, SCORE_EDGES)
            ax.set_ylabel("")
        self.picture, self.figures = text("", "picture"), text("", "figures")
        self.footnote = text("", "quiet", "footnote")
        self.cells = {
            name: desk.button(
                "", partial(open_cell, name), f"{HINTS[name]} Click to read them.", "cell", slug
            )
            for name in CELLS
            for slug in [name.replace(" ", "-")]
        }
        cells = list(self.cells.values())
        heads = [text(words, "quiet", "head") for words in ("", "scorecard fails", "passes")]
        sides = [text(words, "quiet", "side") for words in ("people accepted", "people rejected")]
        matrix = styled(w.GridBox([*heads, sides[0], *cells[:2], sides[1], *cells[2:]]), "matrix")
        panels = [
            column([text(title, "title", hint=hint), body], "panel")
            for title, hint, body in (
                ("Rows by score", "Rows pass from the dashed line rightwards.", self.picture),
                ("Verdicts against labels", "Click a count to read its rows.", matrix),
                ("How well they agree", "With 95% intervals.", self.figures),
            )
        ]
        self.widget = column([row(panels, "overview"), self.footnote])

    def refresh(self) -> None:
        state, scores = self.state, self.state.scores
        values = np.where(state.in_view, scores.score, np.nan)
        with style.on_a_page():
            counts = by_label(values, SCORE_EDGES, state.label_values, scores.blocked)
            self._mirror.show(counts, state.card.threshold)
        self.picture.value = style.inline(self._figure, "The number of rows at each score")
        for name, button in self.cells.items():
            button.description = f"{np.count_nonzero(state.cell(name)):,}"
        self.figures.value = parts().figures(state.summary, state.at_start)
        self.footnote.value = parts().footnote(
            rows=np.count_nonzero(state.in_view),
            labelled=np.count_nonzero(state.in_view & ~np.isnan(state.label_values)),
            fair=len(state.fair.rows),
            undecided=np.count_nonzero(state.in_view & scores.undecided),
            held=np.count_nonzero(~state.in_view),
            caveat=scores.runs.source.caveat,
        )
