"""The Explore tab: the public plots, drawn for the rows in view."""

from collections.abc import Callable
from functools import partial

from iris_calib.analysis.sweeps import quantities
from iris_calib.data.table import BOOKKEEPING, EARLIER, RATING_SOURCE, TEXTS, USAGE, holds_ratings
from iris_calib.views import style
from iris_calib.views.plots import scores as plots
from iris_calib.views.plots.grades import grades
from iris_calib.views.workbench.controls import Desk, column, parts, row, show, text

CHARTS: dict[str, tuple[Callable[..., object], str]] = {
    "Distribution": (
        plots.distribution,
        "A useful rule puts the accepted and the rejected rows in different places. Split by "
        "another column to see who or what scores low.",
    ),
    "Threshold sweep": (
        plots.sweep,
        "What each threshold would give, with 95% bands. A rule is taken alone. Prefer the "
        "middle of a flat stretch to a narrow peak, which is often luck.",
    ),
    "ROC curve": (
        plots.roc,
        "Each point is a threshold. The nearer the curve comes to the top left, the better the "
        "rows are told apart. An area of 0.5 is guessing, and 1 is perfect.",
    ),
    "Precision and recall": (
        plots.precision_recall,
        "Precision is the share of the failed rows that people rejected too. It falls as a "
        "stricter threshold catches more of the rejected rows.",
    ),
    "By grade": (
        grades,
        "A score that ranks as people do climbs from grade to grade, and its boxes overlap little. "
        "Where two grades lie level, it can't tell them apart.",
    ),
    "Rules that repeat": (
        plots.overlap,
        "Two rules near 1 say the same thing, so together they count double. One is enough.",
    ),
}


class ExploreTab:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.state = desk, desk.state
        table = self.state.labels.table
        unfit = [*TEXTS, *USAGE, "id", "label", *BOOKKEEPING]
        unfit += (c for c in table if holds_ratings(c) or c.startswith((RATING_SOURCE, EARLIER)))
        self.chart = desk.choice(list(CHARTS), self._draw, "Chart")
        self.of = desk.choice(["score"], self._draw, "What to plot")
        self.by = desk.choice(["label", *(c for c in table if c not in unfit)], self._draw, "Split")
        with desk.writing():
            unlabelled = "By grade" if any(map(holds_ratings, table)) else "Distribution"
            self.chart.value = "Threshold sweep" if len(self.state.fair.rows) else unlabelled
        self.picture, self._reading = text("", "picture", "chart"), text("", "quiet")
        self._of, self._by = (
            row([text(name, "caption"), choice])
            for name, choice in (("of", self.of), ("by", self.by))
        )
        chart = row([text("Show", "caption"), self.chart])
        side = column([chart, self._of, self._by, self._reading], "aside")
        self.widget = row([side, self.picture], "tab")

    def refresh(self) -> None:
        chosen, names = self.of.value, quantities(self.state.scores)
        with self.desk.writing():
            self.of.options = names
            self.of.value = chosen if chosen in names else "score"
        self._draw()

    def _draw(self, _: object = None) -> None:
        plot, reading = CHARTS[self.chart.value]
        takes_of, takes_by = plot is not plots.overlap, plot is plots.distribution
        show(self._of, takes_of)
        show(self._by, takes_by)
        options = {"of": self.of.value} if takes_of else {}
        options |= {"by": self.by.value} if takes_by else {}
        draw = partial(plot, self.state.visible, **options)
        self.picture.value = style.svg(lambda ax: draw(ax=ax), 6.8, 3.2, self.chart.value)
        self._reading.value = parts().text(reading)
