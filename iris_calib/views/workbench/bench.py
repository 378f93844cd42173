"""The workbench as a notebook's code sees it."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import ipywidgets as w

from iris_calib._utils.display import Part, Shown
from iris_calib._utils.errors import InputError, caught_warnings, nearest, warn
from iris_calib._utils.files import PathLike
from iris_calib._utils.signatures import keywords_shown, spelled_out
from iris_calib.labels.draws import SHARED
from iris_calib.labels.store import Scale, scale_of
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scoring.measure import Card, Data, Measuring
from iris_calib.setup.setup import Setup
from iris_calib.setup.usage import Usage, example_code, score_command
from iris_calib.summaries import parts_of
from iris_calib.summaries.measurements import describe_unused_columns
from iris_calib.summaries.tables import summary_table
from iris_calib.views.workbench.check import FinalCheck
from iris_calib.views.workbench.pair_screen import PairScreen
from iris_calib.views.workbench.pair_state import PairState
from iris_calib.views.workbench.project import Project
from iris_calib.views.workbench.recording import same_settings
from iris_calib.views.workbench.rubrics import Rubric, RubricChange
from iris_calib.views.workbench.screen import Screen
from iris_calib.views.workbench.setup_step import SetupStep
from iris_calib.views.workbench.state import State

if TYPE_CHECKING:
    from iris_calib.tuning.aligning.result import Alignment
    from iris_calib.tuning.result import Fit


class Workbench(Shown):
    @spelled_out
    def __init__(  # type: ignore[misc]  # `label_file` is where it writes too
        self,
        runs: Data,
        scorecard: Card = None,
        *,
        save_to: PathLike | None = None,
        hold_back: float = 0.2,
        label_file: PathLike | None = None,
        rater: str | None = None,
        shared: float = SHARED,
        grades: str | Scale | None = None,
        criteria: Sequence[str] | str | None = None,
        **options: Unpack[Measuring],
    ) -> None:
        """Set a file up, tune a scorecard, read its verdicts and label rows, in JupyterLab.

        A file without a scorecard opens on the set-up step, and so does one that can't be read
        yet. Look at the final check only once: any change after that is tuned on the held-back
        groups too.

        On pairs it asks which output is better, and gives the win rate. No pair is held back.

        Args:
            scorecard: Where to start. By default, the one that the rows were measured with.
            save_to: The scorecard's file. The workbench resumes from it, and from the unsaved
                tuning and the locks, which it keeps beside it.
            hold_back: The share of groups that is kept out of sight for the final check.
            label_file: Where labels are saved. By default beside the data's file, or, for data that
                has none, in the working folder.
            rater: The name saved with each label, until another is typed under Who. By default
                your login name, unless the label file holds other people's labels.
            shared: The share of a person's random rows that everyone gets, to measure agreement.
            grades: The scale, such as "0-10", to start the Label tab on grades. By default it
                is that of the grades so far, or else 1-5.
            criteria: Names, such as ["correct", "polite"], to label each row on. Those of the
                scorecard and of the labels so far are there already.

        Example:
            >>> bench = ic.Workbench("dataset:support")  # Shown by a cell that ends in `bench`.
            >>> bench.scorecard = bench.scorecard.replace(threshold=0.9)
            >>> bench.scorecard.threshold
            0.9
        """
        self._built: Screen | None = None
        labelling, scale = (label_file, rater, shared), scale_of(grades)
        criterion = options.pop("criterion", None)
        self._told: set[str] = set()
        with caught_warnings() as self._warned:
            self._project = Project(
                runs,
                scorecard,
                save_to,
                hold_back,
                scale,
                criteria,
                labelling,
                options,
                self._switched,
            )
        if criterion and self.ready:
            self.criterion = criterion
        for message in self._warned:
            warn(message)

    # Jupyter shows the class's docstring, and only the constructor's gains the shared options.
    __doc__, __init__.__doc__ = __init__.__doc__, None

    @property
    def ready(self) -> bool:
        """Whether the data has been read. Until then there is only the `setup`."""
        return self._project.current is not None

    @property
    def setup(self) -> Setup:
        """The choices of the set-up step. `apply_setup` puts them to work."""
        return self._project.setup

    @property
    def scorecard(self) -> Scorecard:
        """The current scorecard. Set it to move the sliders."""
        return self._state.scorecard

    @scorecard.setter
    def scorecard(self, scorecard: Scorecard | PathLike) -> None:
        if isinstance(scorecard, Scorecard):
            self._project.use(scorecard)
            self._follow()
        else:
            self.load(scorecard)

    @property
    def criterion(self) -> str | None:
        """The criterion on show, or None for the overall verdict. Set it to switch."""
        return self._state.criterion

    @criterion.setter
    def criterion(self, name: str | None) -> None:
        if name is not None:
            self._state.whole.scorecard.criterion(name)  # Refuses an unknown one.
        self._state.switch(name)

    @property
    def runs(self) -> Measurements:
        """All the rows, the held-back ones too, with the current labels and scorecard."""
        self._state.sync_labels()
        return self._state.runs

    @property
    def locked(self) -> set[str]:
        """The settings that Auto-tune leaves alone."""
        return self._state.locked.intersection(self._state.lockable)

    @property
    def aims(self) -> dict[str, Any]:
        """The options beside Auto-tune. They start as those that the scorecard was tuned with."""
        return asdict(self._state.aims)

    def apply_setup(self) -> None:
        """Read the data as `setup` says, and keep the tuning so far, as the Start button does.

        If the file `save_to` doesn't exist yet, this writes it.
        """
        said = self._project.apply_setup()
        if self._frame.children:
            self._show_tabs(said)

    def lock(self, setting: str, locked: bool = True) -> None:
        """Keep Auto-tune off a setting, as its Lock box does.

        Args:
            setting: A rule's name, "threshold" or "dimension.<name>". It is that of the `criterion`
                on show, and with none on show that of all.
            locked: False frees it again.
        """
        if setting not in (known := [*self._state.lockable, *self._state.card.rules]):
            raise InputError(f"There is no setting {setting!r} to lock. {nearest(setting, known)}")
        self._state.lock(setting, locked)

    @keywords_shown
    def aim(self, **aims: Any) -> None:
        """Set the options beside Auto-tune. Those left out stay, and None turns one off.

        Args:
            goal: "agreement", "balanced", "ranking", or None for whichever suits the labels.
            false_pass_cost: How many false fails one false pass is worth.
            max_error: Add a review band that is certified to leave at most this error.
            review_share: Or add one that sends at most this share of the rows to review.
            max_false_pass: Or certify that at most this share of rejected rows will pass.
            defer: A rule to consult only where the others are unsure.
            defer_share: The most of the rows to consult it on.
            learn: Whether to try the rule `learned`.
            **aims: Any other name is refused.
        """
        for name in aims.keys() - self.aims.keys():
            raise InputError(f"Auto-tune has no option {name!r}. {nearest(name, self.aims)}")
        self._state.aim(**aims)

    def auto_tune(
        self,
        *,
        max_error: float | None = None,
        review_share: float | None = None,
        defer: str | None = None,
        defer_share: float | None = None,
        afresh: bool = False,
    ) -> "Fit":
        """Fit the unlocked settings to the labels in view, with the `aims`, as the button does.

        Labels can't certify a scorecard that they have shaped, so for a guarantee it starts again
        from the untuned settings. The first four arguments are short for a call of `aim`.

        Args:
            max_error: Add a review band that is certified to leave at most this error.
            review_share: Add one that sends at most this share of the rows to review.
            defer: A rule to consult only where the others are unsure. "" is none.
            defer_share: The most of the rows to consult it on.
            afresh: Start from the untuned settings, even if that gives up a locked setting, a
                veto or a rule that was chosen since.
        """
        given: dict[str, Any] = {"max_error": max_error, "review_share": review_share}
        given |= {"defer": defer, "defer_share": defer_share}
        changes = {name: value for name, value in given.items() if value is not None}
        return self._state.auto_tune(afresh=afresh, **changes)

    def try_rubric(self, rubric: str, rule: str | None = None) -> RubricChange:
        """Grade the labelled rows in view by another rubric. The scorecard stays as it is.

        Like `use_rubric` and `align`, it needs the workbench's `judge`, and first prints how many
        calls it takes.

        Args:
            rubric: The new text.
            rule: Which judge, if there are several.
        """
        return Rubric(self._state, rule).try_out(rubric, print)

    def use_rubric(self, rubric: str, rule: str | None = None, *, force: bool = False) -> None:
        """Grade every row by another rubric, and put it in the scorecard, as a step to undo.

        Args:
            rubric: The new text.
            rule: Which judge, if there are several.
            force: Go on even if some rows lose their grades, because their calls failed.
        """
        Rubric(self._state, rule).use(rubric, print, force)

    def align(self, rule: str | None = None, *, force: bool = False) -> "Alignment":
        """Run `ic.align` on the rows in view. A change that it keeps is a step to undo.

        Args:
            rule: Which judge, if there are several.
            force: Go on even if some rows lose their grades, because their calls failed.
        """
        return Rubric(self._state, rule).align(print, force)

    def final_check(self) -> FinalCheck:
        """Judge the scorecard, or the `criterion` on show, on the held-back groups.

        Each call counts as a look.
        """
        if isinstance(self._state, PairState):
            raise InputError(
                "No pairs are held back for a final check. Auto-tune's agreement is held out by "
                "cross-validation, and ic.accuracy(bench.runs) gives it."
            )
        return self._screen.check.run()

    def undo(self) -> None:
        """Take back the last change to the scorecard or the set-up."""
        self._project.history.undo()

    def redo(self) -> None:
        """Bring back what `undo` took back."""
        self._project.history.redo()

    def reset(self) -> None:
        """Go back to the starting scorecard."""
        self._state.reset()

    def save(self, path: PathLike | None = None, *, force: bool = False) -> None:
        """Write the scorecard, as the button does, with `required` set as `tune` sets it.

        Args:
            path: The file to write or replace. By default `save_to`, or else scorecard.toml.
            force: Replace a file that isn't a scorecard.
        """
        keeper = self._project.keeper
        path = Path(path or (keeper.path if keeper else "scorecard.toml"))
        self._state.save(path, force)
        self._project.saved(path)
        if self._built:
            self._screen.path.value = str(path)

    def load(self, path: PathLike) -> None:
        """Use a saved scorecard, and read the data as it says, as the button does.

        Args:
            path: The scorecard's file.
        """
        self._project.load(path)
        self._follow()

    def usage(self) -> Usage:
        """A `command` and Python `code` that apply the saved scorecard to this data, as shown."""
        state, path, options = self._project.current, self._project.saved_in, self._project.options
        if not state or not path:
            return Usage(note="Save a scorecard in the workbench, then run this again.")
        is_current = same_settings(Scorecard.load(path), state.whole.scorecard)
        visible = state.whole.take(state.in_view)
        return Usage(
            score_command(visible, path, options),
            example_code(visible, path, options),
            "" if is_current else f"{path} lacks the latest tuning. Press Save.",
        )

    @property
    def _state(self) -> State:
        return self._project.state

    @property
    def _screen(self) -> Screen:
        """The tabs. Each set-up has its own, which are built when they are first needed."""
        if (old := self._built) and old.state is self._state:
            return old
        screen = PairScreen if isinstance(self._state, PairState) else Screen
        self._built = screen(self._state, self._saved, self._load, self._show_step)
        if old:
            self._built.path.value = old.path.value
        elif keeper := self._project.keeper:
            self._built.path.value = str(keeper.path)
        return self._built

    def _follow(self, said: str = "") -> None:
        """If the tabs on show are those of another set-up, show the current one's."""
        if self._built and self._built.state is not self._state and self._frame.children:
            self._show_tabs(said)

    def _switched(self) -> None:
        self._follow("That step changed the set-up, so the data is now read as it was then.")

    # The two buttons that may replace their own screen. What they warn of is told on the new one.

    def _start(self) -> None:
        with caught_warnings() as warned:
            said = self._project.apply_setup()
        self._show_tabs(said, warned)

    def _load(self, path: Path) -> None:
        with caught_warnings() as warned:
            self.load(path)
        self._show_tabs(f"Loaded {path}.", warned)

    def _saved(self, path: Path) -> str:
        self._project.saved(path)
        command = score_command(self._state.whole, path, self._project.options)
        return "" if command.startswith("#") else f"To apply it: {command}"

    @cached_property
    def _frame(self) -> w.Box:
        """Holds the set-up step or the tabs, and is empty until the workbench is shown."""
        return w.Box(layout={"display": "block", "overflow": "visible"})

    def _opens_on_step(self) -> bool:
        project = self._project
        if project.current is None:
            return True
        if project.is_set_up or isinstance(project.data, Measurements):
            return False
        return bool(project.current.whole.source.path or self.setup.suggested)

    def _show_step(self) -> None:
        leave, labels = (self._leave_step, self._state.labels.path) if self.ready else (None, None)
        self._step = SetupStep(self.setup, self._start, leave, labels)
        self._frame.children = [self._step.widget]

    def _leave_step(self) -> None:
        self._project.cancel_setup()
        self._show_tabs("")

    def _show_tabs(self, said: str, warned: Sequence[str] = ()) -> None:
        # Only the first line shows until the message is opened, so a warning leads, but only once.
        lines = sorted([said, *warned], key=lambda line: line == said or line in self._told)
        self._told.update(warned)
        if unused := describe_unused_columns(self._state.whole):
            lines.append(f"{unused} Set-up changes that.")
        tone = "warning" if lines != [said] else ""
        self._screen.desk.say("\n".join(filter(None, lines)), tone)
        self._frame.children = [self._screen.widget]

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        if not self._frame.children:
            if self._opens_on_step():
                self._show_step()
            else:
                keeper = self._project.keeper
                self._show_tabs(keeper.note if keeper else "", self._warned)
        return self._frame._repr_mimebundle_(**options) | {"text/plain": repr(self)}

    def _parts(self) -> list[Part]:
        if (state := self._project.current) is None:
            return ["Run this cell in JupyterLab for the set-up step.", *parts_of(self.setup)]
        if isinstance(state, PairState):
            # No figures: the page that a rater sees holds this text too.
            return [f"The workbench, on {state.pairs.counted}. Run this cell in JupyterLab."]
        table = summary_table({"start": state.at_start, "now": state.summary})
        runs = state.visible
        return [
            f"The workbench, on {runs.counted} in view. Run this cell in JupyterLab for its "
            f"sliders. {runs.source.caveat or ''}",
            table.rename(columns={"verdict": f"scorecard, on the tuning {runs.noun}s"}),
            *filter(None, [describe_unused_columns(state.whole)]),
        ]
