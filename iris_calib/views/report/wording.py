"""Results speak of rows. Where each row is a whole session, the report calls it that."""

import re
from dataclasses import replace
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from iris_calib._utils.display import Part
from iris_calib.scorecard.measurements import Measurements
from iris_calib.views.report.sections import Plot, Section

# As a word of prose, and not in a name such as rows.csv, row_count or 'row'.
_ROW = r"""(?<![\w./'"“-])(?P<initial>[Rr])ow(?=s?(?![\w/-]|\.\w))"""


class Wording:
    """Rewords our own prose. The user's names, and the cells of tables, stay as they are."""

    def __init__(self, runs: Measurements) -> None:
        source, card = runs.source, runs.scorecard
        theirs = [source.name, source.caveat, card.name, *card.rules]
        kept = [re.escape(name) for name in theirs if name and re.search(_ROW, name)]
        self.of_sessions = runs.lowest is not None
        self._pattern = re.compile("|".join([*sorted(kept, key=len, reverse=True), _ROW]))

    def text(self, text: str) -> str:
        if not self.of_sessions:
            return text
        nouns = {"r": "session", "R": "Session"}
        return self._pattern.sub(lambda match: nouns.get(match["initial"], match[0]), text)

    def parts(self, parts: list[Part]) -> list[Part]:
        return [type(p)(self.text(p)) if isinstance(p, str) else self._table(p) for p in parts]

    def section(self, section: Section) -> Section:
        plots = (
            replace(plot, draw=partial(self._draw, plot), caption=self.text(plot.caption))
            for plot in section.plots
        )
        further = {self.text(title): self.parts(parts) for title, parts in section.further.items()}
        return Section(section.title, self.parts(section.parts), tuple(plots), further)

    def _table(self, table: pd.DataFrame) -> pd.DataFrame:
        if list(table) == ["fact", "value"]:  # The method, whose first value is prose.
            table = table.assign(fact=table["fact"].map(self.text))
            table.loc[0, "value"] = self.text(table["value"][0])
        return table.rename(columns=self.text)

    def _draw(self, plot: Plot, ax: Axes) -> None:
        plot.draw(ax=ax)
        for label in ax.xaxis.label, ax.yaxis.label, *ax.texts:
            label.set_text(self.text(label.get_text()))
