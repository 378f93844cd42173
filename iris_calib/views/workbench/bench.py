"""The workbench as a notebook's code sees it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

from iris_calib._utils.display import Part, Shown, counted
from iris_calib._utils.files import PathLike
from iris_calib._utils.signatures import spelled_out
from iris_calib.labels.draws import SHARED
from iris_calib.labels.sheet import Scale, scale_of
from iris_calib.labels.store import LabelStore
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scoring.leaks import warn_of_leaks
from iris_calib.scoring.measure import Card, Data, Measuring, measure
from iris_calib.scoring.representation import Representation
from iris_calib.stats.agreement import summary_table
from iris_calib.views.workbench.check import FinalCheck
from iris_calib.views.workbench.screen import Screen
from iris_calib.views.workbench.state import State

if TYPE_CHECKING:
    from iris_calib.tuning.result import Fit


class Workbench(Shown):
    @spelled_out
    def __init__(  # type: ignore[misc]  # `label_file` is where it writes too
        self,
        runs: Data,
        scorecard: Card = None,
        *,
        hold_back: float = 0.2,
        label_file: PathLike | None = None,
        rater: str | None = None,
        shared: float = SHARED,
        grades: str | Scale | None = None,
        **options: Unpack[Measuring],
    ) -> None:
        """Tune a scorecard by hand, see why rows pass or fail, and label them, in JupyterLab.

        The final check is fair only once: what is changed after a look is tuned on those groups
        too.

        Args:
            runs: What `measure` returned, or anything that it takes.
            scorecard: Where to start. By default, the one that the rows were measured with.
            hold_back: The share of groups that is kept out of sight for the final check.
            label_file: Where labels are saved. By default beside the data's file, or, for data that
                has none, in the working folder.
            rater: The name saved with each label. By default, your login name. The Label tab
                asks for it too.
            shared: The share of a person's random rows that everyone gets, to measure agreement.
            grades: The scale, such as "0-10", to start the Label tab on grades. It is 1-5 if
                grades are only chosen there.

        Example:
            >>> bench = ic.Workbench("dataset:support")  # Shown by a cell that ends in `bench`.
            >>> bench.scorecard = bench.scorecard.replace(threshold=0.9)
            >>> bench.scorecard.threshold
            0.9
        """
        runs = measure(runs, scorecard, **options)
        labels, scale = LabelStore(runs, label_file, rater, shared), scale_of(grades)
        self._state = State(runs, labels, hold_back, scale)
        Representation(self._state.scores).warn()
        warn_of_leaks(self._state.visible)

    # Jupyter shows the class's docstring, and only the constructor's gains the shared options.
    __doc__, __init__.__doc__ = __init__.__doc__, None

    @property
    def scorecard(self) -> Scorecard:
        """The current scorecard. Set it to move the sliders."""
        return self._state.scorecard

    @scorecard.setter
    def scorecard(self, scorecard: Scorecard | PathLike) -> None:
        self._state.use(scorecard)

    @property
    def runs(self) -> Measurements:
        """All the rows, the held-back ones too, with the current labels and scorecard."""
        if self._state.labels.sync():
            self._state.count_labels()
        return self._state.scores.runs._with(scorecard=self.scorecard)

    def auto_tune(self) -> "Fit":
        """Fit the unlocked settings to the labels in view, as the button does."""
        return self._state.auto_tune()

    def final_check(self) -> FinalCheck:
        """Judge the scorecard on the held-back groups. Each call counts as a look."""
        return self._screen.check.run()

    def undo(self) -> None:
        """Take back the last change to the scorecard."""
        self._state.undo()

    def reset(self) -> None:
        """Go back to the starting scorecard."""
        self._state.reset()

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self._state)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return self._screen.widget._repr_mimebundle_(**options) | {"text/plain": repr(self)}

    def _parts(self) -> list[Part]:
        state = self._state
        table = summary_table({"start": state.at_start, "now": state.summary})
        return [
            f"The workbench, on {counted(int(state.in_view.sum()), 'row')} in view. Run this cell "
            f"in JupyterLab for its sliders. {state.scores.runs.source.caveat or ''}",
            table.rename(columns={"verdict": "scorecard, on the tuning rows"}),
        ]
