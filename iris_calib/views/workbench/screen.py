"""The whole workbench as one widget: the overview, the toolbar and the tabs."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import ipywidgets as w

from iris_calib._utils.display import counted
from iris_calib._utils.errors import InputError
from iris_calib.views.workbench.check_tab import CheckTab
from iris_calib.views.workbench.controls import Desk, column, row, show, styled, stylesheet
from iris_calib.views.workbench.explore_tab import ExploreTab
from iris_calib.views.workbench.label_tab import LabelTab
from iris_calib.views.workbench.overview import Overview
from iris_calib.views.workbench.rows_tab import FLIPPED, RowsTab
from iris_calib.views.workbench.state import State
from iris_calib.views.workbench.tune_tab import TuneTab

TABS = ("Tune", "Explore", "Rows", "Label", "Final check")


class Screen:
    def __init__(self, state: State) -> None:
        self.state, self.desk = state, Desk(state)
        desk = self.desk
        self.overview = Overview(desk, self.open_rows)
        self.tune, self.explore, self.rows = TuneTab(desk), ExploreTab(desk), RowsTab(desk)
        self.label, self.check = LabelTab(desk), CheckTab(desk)
        self._tabs = (self.tune, self.explore, self.rows, self.label, self.check)
        first = TABS.index("Tune" if state.scores.runs.labels.count() else "Label")
        self.tabs = w.Tab([tab.widget for tab in self._tabs], titles=TABS, selected_index=first)
        self.tabs.observe(lambda _: desk.do(self._refresh_tab), "selected_index")

        self.auto_tune = desk.button(
            "Auto-tune", self._auto_tune, "Fit every unlocked setting to the labels", "primary"
        )
        self.progress = w.FloatProgress(max=1)
        self.undo = desk.button("Undo", state.undo, "Take back the last change to the scorecard")
        self.reset = desk.button("Reset", state.reset, "Go back to the starting scorecard")
        self.flipped = desk.button(
            "", lambda: self.open_rows(FLIPPED), "Read the rows whose verdict turned", "link"
        )
        self.path = styled(w.Text("scorecard.toml", tooltip="The scorecard's file"), "path")
        self.save = desk.button("Save", self._save, "Write the scorecard to this file")
        self.load = desk.button("Load", self._load, "Read a scorecard from this file")
        self._may_replace: set[Path] = set()
        # Is told of each file that is saved, and answers with how to apply it.
        self.on_save: Callable[[Path], str] = lambda _: ""
        tools = [self.auto_tune, self.undo, self.reset, self.progress, self.flipped]
        self.toolbar = row([*tools, self.path, self.save, self.load], "toolbar")
        show(self.progress, False)

        script = files(__package__).joinpath("keys.js").read_text("utf-8")
        shown = {"output_type": "display_data", "data": {"application/javascript": script}}
        keys = styled(w.Output(outputs=(shown | {"metadata": {}},)), "styles")
        self.widget = column(
            [stylesheet(), keys, self.overview.widget, self.toolbar, desk.status, self.tabs],
            "bench",
        )
        # Or JupyterLab would read a user's dollar signs as mathematics.
        self.widget.add_class("mathjax_ignore").add_class("tex2jax_ignore")
        state.listeners.append(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        self.overview.refresh()
        self.undo.disabled = self.reset.disabled = not self.state.can_undo
        flipped = int(self.state.flipped().sum())
        self.flipped.description = f"The last change flipped {counted(flipped, 'row')}"
        show(self.flipped, flipped > 0)
        self._refresh_tab()

    def open_rows(self, which: str) -> None:
        self.rows.which.value = which
        self.tabs.selected_index = TABS.index("Rows")

    def work_on(self, path: Path) -> None:
        """Have Save write to the file that the scorecard came from."""
        self.path.value = str(path)
        if path.expanduser().is_file():
            self._may_replace.add(self._file())

    def _refresh_tab(self) -> None:
        self._tabs[self.tabs.selected_index or 0].refresh()

    def _auto_tune(self) -> None:
        self.progress.value, self.auto_tune.disabled = 0, True
        show(self.progress, True)
        try:
            fit = self.state.auto_tune(lambda done: setattr(self.progress, "value", done))
        finally:
            self.auto_tune.disabled = False
            show(self.progress, False)
        self.desk.say(fit.finding, notes=fit.notes)

    def _save(self) -> None:
        path = self._file()
        if path.is_file() and path not in self._may_replace:
            self._may_replace.add(path)
            self.desk.say(f"{path} exists. Press Save again to replace it.", "warning")
            return
        self.state.save(path)
        self._may_replace.add(path)
        self.desk.say(f"Saved {path}. {self.on_save(path)}")

    def _load(self) -> None:
        self.state.use(path := self._file())
        self._may_replace.add(path)
        self.desk.say(f"Loaded {path}.")

    def _file(self) -> Path:
        if not (name := self.path.value.strip()):
            raise InputError("type a file's name, such as scorecard.toml.")
        return Path(name).expanduser()
