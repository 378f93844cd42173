"""The whole workbench as one widget: the overview, the toolbar and the tabs."""

from collections.abc import Callable
from contextlib import suppress
from hashlib import file_digest
from importlib.resources import files
from pathlib import Path

import ipywidgets as w
import numpy as np

from iris_calib._utils.display import counted
from iris_calib._utils.errors import InputError
from iris_calib.views.workbench.check_tab import CheckTab
from iris_calib.views.workbench.controls import Desk, column, row, show, styled, stylesheet
from iris_calib.views.workbench.errors_tab import ErrorsTab
from iris_calib.views.workbench.explore_tab import ExploreTab
from iris_calib.views.workbench.label_tab import LabelTab
from iris_calib.views.workbench.overview import Overview
from iris_calib.views.workbench.rows_tab import FLIPPED, RowsTab
from iris_calib.views.workbench.state import State, same_settings
from iris_calib.views.workbench.tune_tab import TuneTab

TABS = ("Tune", "Explore", "Rows", "Label", "Errors", "Final check")


class Screen:
    def __init__(self, state: State) -> None:
        self.state, self.desk = state, Desk(state)
        desk = self.desk
        self.overview = Overview(desk, self.open_rows)
        self.tune, self.explore, self.rows = TuneTab(desk), ExploreTab(desk), RowsTab(desk)
        self.label, self.check = LabelTab(desk), CheckTab(desk)
        self.errors = ErrorsTab(desk, self.open_rows)
        self._tabs = (self.tune, self.explore, self.rows, self.label, self.errors, self.check)
        first = TABS.index("Tune" if state.scores.runs.labels.count() else "Label")
        titles = tuple(map(desk.worded, TABS))
        self.tabs = w.Tab([tab.widget for tab in self._tabs], titles=titles, selected_index=first)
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
        # What each file held when the user last saw it, or was warned of it.
        self._known: dict[Path, bytes | None] = {}
        # Is told of each file that is saved, and answers with how to apply it.
        self.on_save: Callable[[Path], str] = lambda _: ""
        tools = [self.auto_tune, self.undo, self.reset, self.progress, self.flipped]
        self.toolbar = row([*tools, self.path, self.save, self.load], "toolbar")
        show(self.progress, False)

        script = files(__package__).joinpath("keys.js").read_text("utf-8")
        shown = {"output_type": "display_data", "data": {"application/javascript": script}}
        keys = styled(w.Output(outputs=(shown | {"metadata": {}},)), "styles")
        # Hidden. keys.js presses it, since a slider doesn't tell the kernel when a drag begins.
        self.grab = styled(w.Button(), "styles", "grab")
        self.grab.on_click(lambda _: state.let_go())
        shown_parts = [self.overview.widget, self.toolbar, desk.status, self.tabs]
        self.widget = column([stylesheet("errors.css"), keys, self.grab, *shown_parts], "bench")
        # Or JupyterLab would read a user's dollar signs as mathematics.
        self.widget.add_class("mathjax_ignore").add_class("tex2jax_ignore")
        state.listeners.append(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        self.overview.refresh()
        self.undo.disabled = self.reset.disabled = not self.state.can_undo
        flipped = int(self.state.flipped().sum())
        said = f"The last change flipped {counted(flipped, 'row')}"
        self.flipped.description = self.desk.worded(said)
        show(self.flipped, flipped > 0)
        self._refresh_tab()

    def open_rows(self, which: str, rows: np.ndarray | None = None) -> None:
        """Show one of the Rows tab's lists, or else these rows under this name."""
        if rows is None:
            self.rows.which.value = which
        else:
            self.rows.list_chosen(which, rows)
        self.tabs.selected_index = TABS.index("Rows")

    def work_on(self, path: Path) -> None:
        """Have Save write to the file that the scorecard came from."""
        self.path.value = str(path)
        self._note_content(self._file())

    def _refresh_tab(self) -> None:
        self._tabs[self.tabs.selected_index or 0].refresh()

    def _auto_tune(self) -> None:
        self.progress.value, self.auto_tune.disabled = 0, True
        show(self.progress, True)
        from_start = same_settings(self.state.card, self.state.start.scorecard)
        try:
            fit = self.state.auto_tune(lambda done: setattr(self.progress, "value", done))
        finally:
            self.auto_tune.disabled = False
            show(self.progress, False)
        finding, *notes = (t if from_start else _as_previous(t) for t in (fit.finding, *fit.notes))
        self.desk.say(finding, notes=notes)

    def _save(self) -> None:
        path = self._file()
        if (known := self._known.get(path.resolve())) != self._note_content(
            path
        ) and path.is_file():
            found = "exists" if known is None else "was changed elsewhere"
            self.desk.say(
                f"{path} {found}. Replace it? Press Save again to do so, or Load to open it.",
                "warning",
            )
            return
        self.state.save(path)
        self._note_content(path)
        self.desk.say(f"Saved {path}. {self.on_save(path)}")

    def _load(self) -> None:
        self.state.load(path := self._file())
        self._note_content(path)
        self.desk.say(f"Loaded {path}.")

    def _note_content(self, path: Path) -> bytes | None:
        self._known[path.resolve()] = None
        with suppress(OSError), path.open("rb") as file:
            self._known[path.resolve()] = file_digest(file, "sha256").digest()
        return self._known[path.resolve()]

    def _file(self) -> Path:
        if not (name := self.path.value.strip()):
            raise InputError("type a file's name, such as scorecard.toml.")
        return Path(name).expanduser()


def _as_previous(text: str) -> str:
    """A fit starts from the scorecard on show, but here the start is what the workbench opened."""
    text = text.replace("at the start", "before").replace("the start,", "its own figures,")
    return text.replace("starting scorecard", "last scorecard")
