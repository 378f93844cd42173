"""What is always in view: the scores by label, the confusion matrix and three figures."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as w
import numpy as np
from matplotlib.figure import Figure

from iris_calib._utils.display import listed
from iris_calib.analysis.sweeps import SCORE_EDGES, by_label, line_at, plotted_scores
from iris_calib.rules.kind import FITTED
from iris_calib.scorecard.fitted_values import fitted_names
from iris_calib.scorecard.unsure import ReviewBand
from iris_calib.summaries.measurements import dispute_notes
from iris_calib.summaries.scorecard import describe_unsure
from iris_calib.views import style
from iris_calib.views.plots.histograms import Mirror
from iris_calib.views.workbench.agreement import Coverage
from iris_calib.views.workbench.controls import Desk, column, parts, row, styled, text
from iris_calib.views.workbench.queue import describe_answered
from iris_calib.views.workbench.state import CELLS


class LivePicture:
    """The scores' histogram in two layers: axes and text are slow to draw, and seldom change."""

    def __init__(self) -> None:
        # Outside pyplot, which would keep the figure and show it.
        with style.on_a_page():
            self._figure = Figure((3.9, 1.5))
            self._ax = style.axes(self._figure.add_axes((0.125, 0.135, 0.85, 0.72)))
            self._mirror = Mirror(self._ax, SCORE_EDGES)
        self._frame = ""
        self._framed: tuple[object, ...] = ()

    def draw(
        self, values: np.ndarray, counts: np.ndarray, threshold: float, band: ReviewBand | None
    ) -> str:
        ax, mirror = self._ax, self._mirror
        # Its name holds no number, so that the key needn't be drawn again as a slider moves.
        line = line_at(values, SCORE_EDGES, threshold), "passes →"
        with style.on_a_page():
            mirror.show(values, counts, line, band)
        # The key takes a second line past four entries.
        ax.set_position((0.125, 0.135, 0.85, 0.6 if len(mirror.key) > 4 else 0.72))
        moving = {*ax.patches, mirror.line}
        if (framed := (*ax.get_ylim(), *mirror.key)) != self._framed:
            self._frame, self._framed = self._without(moving, "Axes"), framed
        still = {ax.xaxis, ax.yaxis, ax.get_legend(), ax.spines["left"], ax.spines["bottom"]}
        return self._without(still, "A histogram of the scores") + self._frame

    def _without(self, artists: set[Any], alt: str) -> str:
        for artist in artists:
            artist.set_visible(False)
        picture = style.inline(self._figure, alt)
        for artist in artists:
            artist.set_visible(True)
        return picture


class Overview:
    def __init__(self, desk: Desk, open_cell: Callable[[str], None]) -> None:
        self.desk, self.state = desk, desk.state
        self._scores, self._coverage = LivePicture(), Coverage(desk.state)
        self.picture, self.figures = text("", "picture", "layers"), text("", "figures")
        self.footnote = text("", "quiet", "footnote")
        self.cells = {}
        for name, (accepted, passed) in CELLS.items():
            label, verdict = "accepted" if accepted else "rejected", "passes" if passed else "fails"
            hint = f"Labelled as {label}, and the scorecard {verdict} them. Click to read them."
            kind = name.replace(" ", "-")
            self.cells[name] = desk.button("", partial(open_cell, name), hint, "cell", kind)
        cells = list(self.cells.values())
        heads = [
            text(words, "quiet", "head") for words in ("Label", "Verdict: fail", "Verdict: pass")
        ]
        sides = [text(words, "quiet", "side") for words in ("accepted", "rejected")]
        matrix = styled(w.GridBox([*heads, sides[0], *cells[:2], sides[1], *cells[2:]]), "matrix")

        def panel(title: str, body: w.Widget, hint: str) -> w.Box:
            return column([text(desk.fill(title), "title", hint=desk.fill(hint)), body], "panel")

        passing = (
            "{Noun}s right of the dashed line pass, ties too. Blocked ones fail whatever their "
            "score, on a critical rule or a criterion."
        )
        changes = "And their change since the start."
        panels = [
            panel("{Noun}s by score", self.picture, passing),
            panel("Verdicts against labels", matrix, "Click a count to read its {noun}s."),
            panel("With 95% confidence intervals", self.figures, changes),
        ]
        self.widget = column([row(panels, "overview"), self.footnote])

    def refresh(self) -> None:
        state, scores, card = self.state, self.state.scores, self.state.card
        values = np.where(state.in_view, plotted_scores(scores), np.nan)
        counts = by_label(values, SCORE_EDGES, state.label_values, scores.blocked)
        self.picture.value = self._scores.draw(values, counts, card.threshold, card.review)
        for name, button in self.cells.items():
            button.description = f"{np.count_nonzero(state.cell(name)):,}"
        if not self._coverage.is_current:
            self._coverage = Coverage(state)
        if ranks := self._coverage.ranks():
            figures = parts().rank_figures(*ranks)
        else:
            figures = parts().figures(state.summary, state.at_start, state.headline, state.balanced)
        if card.review:
            void = bool(card.tuned.review)
            figures += parts().review_figure(
                self.desk.noun, state.review_share, card.certificate, void
            )
        self.figures.value = figures
        others = [f"{n:,} {describe_answered(q)}" for q, n in self._coverage.counts.items()]
        self.footnote.value = parts().footnote(
            noun=self.desk.noun,
            rows=np.count_nonzero(state.in_view),
            labelled=np.count_nonzero(state.in_view & ~np.isnan(state.label_values)),
            others=listed(others, 3),
            ranked=bool(ranks),
            unrepresented=self._coverage.unrepresented,
            sampled=len(state.random_sample.rows),
            left_out=[*dispute_notes(scores.runs), *self._about_scorecard()],
            undecided=np.count_nonzero(state.in_view & scores.undecided),
            optional=listed([n for n in card.deciding if card.rules[n].required is False]),
            held=np.count_nonzero(~state.in_view),
            caveat=scores.runs.source.caveat,
            implied=not state.criterion and state.implies_labels,
        )

    def _about_scorecard(self) -> list[str]:
        card, noun = self.state.card, self.desk.noun
        said = describe_unsure(card, noun)
        if (most := card.tuned.max_false_pass) and card.is_as_tuned:
            said.append(f"At most {most * 100:g}% false passes are certified.")
        fitted = (name for name in fitted_names(card) if card.rules[name].definition.fit)
        deciding = (name for name in fitted if name in card.deciding)
        if waiting := [name for name in deciding if FITTED not in card.rules[name].options]:
            said.append(f"Not yet fitted to the labels: {listed(waiting)}. Press Auto-tune.")
        return said
