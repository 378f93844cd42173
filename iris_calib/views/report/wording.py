"""A section of the report, in the words for sessions where its rows are those."""

from dataclasses import replace
from functools import partial

from matplotlib.axes import Axes

from iris_calib._utils.wording import Wording
from iris_calib.views.report.sections import Plot, Section


def reworded(section: Section, wording: Wording) -> Section:
    def draw(plot: Plot, ax: Axes) -> None:
        plot.draw(ax=ax)
        for label in ax.xaxis.label, ax.yaxis.label, *ax.texts:
            label.set_text(wording.text(label.get_text()))

    plots = (
        replace(plot, draw=partial(draw, plot), caption=wording.text(plot.caption))
        for plot in section.plots
    )
    further = {wording.text(name): wording.parts(parts) for name, parts in section.further.items()}
    return Section(wording.text(section.title), wording.parts(section.parts), tuple(plots), further)
