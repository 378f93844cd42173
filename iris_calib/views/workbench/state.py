"""The scorecard being tuned, and how it stands on the rows in view."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from iris_calib._utils.errors import InputError
from iris_calib._utils.files import PathLike, protect
from iris_calib._utils.guard import refusal
from iris_calib.data.table import PREFERENCE, RATING
from iris_calib.data.votes import label_question
from iris_calib.labels.label_file import Answer, Picked
from iris_calib.labels.label_sample import Drawn
from iris_calib.labels.store import LabelStore, Scale
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.new_criteria import with_new_criteria
from iris_calib.scorecard.ranges import with_ranges
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.scorecard_file import check_destination
from iris_calib.scorecard.verdict import Scores
from iris_calib.scorecard.voiding import for_reading
from iris_calib.scoring.measure import measure, with_overall_labels
from iris_calib.stats.estimate import Estimate
from iris_calib.summaries.measurements import describe_unrun
from iris_calib.tuning.guarantees.bound import NotCertified
from iris_calib.tuning.objectives.labelled_rows import LabelledRows
from iris_calib.tuning.plan import default_goal
from iris_calib.tuning.profiling import traffic_weights
from iris_calib.tuning.required import required_notes, settle_required
from iris_calib.tuning.thresholds.placing import Suggestion, suggest_thresholds
from iris_calib.tuning.thresholds.search import with_threshold
from iris_calib.validation.choices import kept_choices, lock_name, lockable, moved_locks
from iris_calib.validation.looks import Looks
from iris_calib.validation.untuned import untuned
from iris_calib.views.workbench.aims import NO_START, Aims, AlreadyShaped, locks_within
from iris_calib.views.workbench.held_back import rows_in_view
from iris_calib.views.workbench.history import History, Step
from iris_calib.views.workbench.known_files import OTHER_SETUP, KnownFiles
from iris_calib.views.workbench.recording import recorded, roles_of_criteria, same_settings
from iris_calib.views.workbench.sliders import Ramps, shares

if TYPE_CHECKING:
    from iris_calib.tuning.result import Fit

# Each cell of the confusion matrix, as its label and its verdict.
CELLS = {
    "false fails": (True, False),
    "agreed passes": (True, True),
    "agreed fails": (False, False),
    "false passes": (False, True),
}
# Stands where a rule's name would, when the question is the row's grade or a pair's preference.
GRADE, BETTER = "(grade)", "(better)"


class State:
    """The tuning under one set-up, which adds its steps to the `history` of them all.

    Arrays cover all rows. Whatever is shown is first cut down to the rows `in_view`. `allowed` are
    the options that let costly rules run.

    `card`, `scores`, `start` and the figures are those of the `criterion` on show, as if it were
    the only verdict, or else the overall ones. `whole` and `first` always have the whole scorecard.
    """

    def __init__(
        self,
        runs: Measurements,
        labels: LabelStore,
        hold_back: float,
        scale: Scale | None,
        history: History,
        allowed: dict[str, Any],
    ) -> None:
        if not 0 <= hold_back < 1:
            raise InputError(f"hold_back is {hold_back:g}. Give a share below 1, such as 0.2.")
        labels.check_scale(scale)
        self.labels, self.scale, self.history, self.allowed = labels, scale, history, allowed
        self._groups = pd.factorize(runs.groups)[0]
        self.in_view = rows_in_view(runs, hold_back)
        self.locked: set[str] = set()
        # The scorecard as it came from a file. Rows that were added since haven't shaped it.
        self.loaded: Scorecard | None = None
        self.files = KnownFiles()
        self.listeners: list[Callable[[], None]] = []
        self.first = self._runs = for_reading(with_ranges(runs))
        # Until the user chooses or tunes, the aims are those that the scorecard was tuned with.
        self.chosen_aims: Aims | None = None
        # The setting that was last changed, and whether its slider is still being dragged.
        self._setting: object = None
        self._in_drag = False
        self._ramps = Ramps()
        self._suggestions: dict[str, Suggestion] | None = None
        self.switch(None)
        self._looks = Looks(labels, self.whole)

    @property
    def card(self) -> Scorecard:
        return self.measured.scorecard

    @property
    def criteria(self) -> list[str]:
        return list(self._runs.scorecard.criteria)

    @property
    def column(self) -> str:
        """The question whose labels the verdict on show is set against."""
        return label_question(self.criterion)

    @property
    def implies_labels(self) -> bool:
        """Whether the overall labels only follow from the criteria's."""
        return bool(self.criteria) and not self.whole.has_overall_labels

    @property
    def overall(self) -> Scores:
        """The whole scorecard's scores, whichever criterion is on show."""
        return Scores(self.whole).out_of_fold() if self.criterion else self.scores

    @property
    def scorecard(self) -> Scorecard:
        """All the current settings, with a record of the groups that may have shaped them."""
        looks = set(self.looks())
        seen = self.in_view | bool(looks and looks != {self.whole.scorecard.fingerprint})
        return recorded(self.whole, self.first.scorecard, self.loaded, seen, self.locked)

    @property
    def recorded_card(self) -> Scorecard:
        """The part of `scorecard` that is on show."""
        return self.scorecard.criterion(self.criterion) if self.criterion else self.scorecard

    @property
    def visible(self) -> Measurements:
        return self.measured.runs.take(self.in_view)

    @property
    def as_read(self) -> Measurements:
        """`whole`, or the pairs whose outputs it has."""
        return self.whole

    @property
    def to_tune(self) -> Measurements:
        return self.whole.take(self.in_view)

    @property
    def runs(self) -> Measurements:
        """All the rows, with the current labels and `scorecard`."""
        return self.as_read.with_scorecard(self.scorecard)

    @property
    def balanced(self) -> bool:
        """Whether to lead with the balanced accuracy, as Auto-tune's goal or the scorecard's."""
        return self._rare_class or self.card.tuned.goal == "balanced"

    @property
    def headline(self) -> tuple[Estimate, Estimate]:
        """The leading figure, now and at the start."""
        if not self.balanced:
            return self.summary.agreement, self.at_start.agreement
        balanced = self.random_sample.balanced
        return balanced(self.scores.passed), balanced(self.start.passed)

    @property
    def review_share(self) -> float:
        """The share of the rows in view, labelled or not, that the band sends to a person."""
        weights = traffic_weights(self.scores.runs) * self.in_view
        return float(np.average(self.scores.review, weights=weights))

    @property
    def lockable(self) -> list[str]:
        return list(lockable(self.whole.scorecard))

    @property
    def locks(self) -> set[str]:
        """Those of the `locked` settings that bear on `card`, by their names there."""
        return locks_within(self.locked, self.criterion)

    @property
    def aims(self) -> Aims:
        card = self.whole.scorecard
        aims = self.chosen_aims or Aims.of(card)
        return aims if aims.defer in (None, *card.rules) else aims.changed(defer=None)

    @property
    def is_at_start(self) -> bool:
        return self._runs is self.first

    @property
    def dragging(self) -> bool:
        """Whether the last change was to a single setting."""
        return self._setting is not None

    def switch(self, criterion: str | None, passed_before: np.ndarray | None = None) -> None:
        """Put a criterion on show, or with None the overall verdict."""
        self.criterion, self._setting = criterion, None
        first = self.first.with_scorecard(with_new_criteria(self.first.scorecard, self.criteria))
        # All that is shown takes a fitted rule's out-of-fold values, and `measured` has its own.
        self.measured = Scores(self._on_show(self._runs))
        self.start = self.scores = self.measured.out_of_fold()
        if not self.is_at_start:
            self.start = Scores(self._on_show(first)).out_of_fold()
        self._passed_before = self.scores.passed if passed_before is None else passed_before
        self.ran = set(self.measured.runs.ran)
        self.count_labels()

    def add_criteria(self, names: Collection[str]) -> None:
        card = self.whole.scorecard
        if (wider := with_new_criteria(card, names)) is not card:
            self.use(wider)

    def require_criterion(self, critical: bool) -> None:
        """Say whether a row must pass the criterion on show."""
        card, name = self.whole.scorecard, str(self.criterion)
        own = card.criteria[name].model_copy(update={"critical": critical})
        self.use(card.replace(criteria=card.criteria | {name: own}))

    def edit(self, card: Scorecard, setting: object = None) -> None:
        """As `use`, for a scorecard that takes the place of the one on show."""
        if self.criterion:
            card = self.whole.scorecard.with_criterion(self.criterion, card)
        self.use(card, setting)

    def use(self, card: Scorecard | Measurements, setting: object = None) -> None:
        """Make a scorecard, or these rows under one, the current one, as a step to undo."""
        runs = card if isinstance(card, Measurements) else measure(self._runs, card)
        same_drag = self._in_drag and setting is not None and setting == self._setting
        if setting is None:
            runs = with_ranges(runs)
        elif same_settings(runs.scorecard, self._runs.scorecard):
            return
        elif not same_drag or set(runs.scorecard.deciding) - set(self._runs.scorecard.deciding):
            # The figures on show must be those of the scorecard as it will be saved.
            runs = measure(runs, settle_required(runs))
        if same_drag:
            self.history.amend(Step(self, runs))
            before, self._runs = self._runs, runs
            self._score(same_values=runs.values is before.values)
        else:
            self.history.add(Step(self, runs))
            self.show(runs, setting)

    def bring(self, card: Scorecard | Measurements) -> None:
        """Use a scorecard from elsewhere, whose guarantee may be for other labels."""
        if isinstance(card, Scorecard):
            card = measure(self._runs, card, **self.allowed)
        self.use(for_reading(card.single))

    def let_go(self) -> None:
        """End a drag. Until then, further changes to the same setting are part of its step."""
        self._in_drag = False

    def set_threshold(self, threshold: float) -> None:
        self.edit(self.card.replace(threshold=threshold), "threshold")

    def set_rule(self, name: str, **settings: Any) -> None:
        """Change a rule's settings. A new threshold takes the ramp along, to act on the score."""
        rule, changed = self.card.rules[name], (name, *settings)
        derived = rule.definition.ramp is not None and "ramp" not in rule.model_fields_set
        if "threshold" in settings and not derived:
            values = self.scores.runs.judged(name)[self.in_view]
            settings["ramp"] = self._ramps.at(name, rule, settings["threshold"], values)
        self.edit(self.card.with_rule(name, **settings), changed)

    def set_cut(self, name: str, sign: int, threshold: float) -> None:
        """Set which way a rule passes, and from where. A turn reverses the ramp."""
        rule = self.card.rules[name]
        if sign == rule.sign:
            self.set_rule(name, threshold=threshold)
        else:
            turned = with_threshold(rule, sign, threshold)
            self.edit(
                self.card.replace(rules=self.card.rules | {name: turned}), (name, "direction")
            )

    def suggestions(self) -> dict[str, Suggestion]:
        """The thresholds that the labels in view point to."""
        if self._suggestions is None:
            self._suggestions = suggest_thresholds(self.visible)
        return self._suggestions

    def set_dimension(self, name: str, weight: float) -> None:
        weights = self.card.dimensions | {name: weight}
        self.use(self.card.replace(dimensions=weights), ("dimension", name))

    def weigh_dimensions(self, wanted: bool) -> None:
        """Turn dimension weights on, at the shares that their rules have now, or off."""
        now = shares(self.card, self.ran)[1] if wanted else {}
        weights = {name: round(share, 2) or 0.1 for name, share in now.items()}
        self.use(self.card.replace(dimensions=weights))

    def lock(self, setting: str, locked: bool = True) -> None:
        """Lock a setting of the criterion on show. Unlocking also lifts a lock on it for all."""
        own = setting if setting not in lockable(self.card) else lock_name(setting, self.criterion)
        self.locked = self.locked | {own} if locked else self.locked - {own, setting}
        self._notify()

    def aim(self, **changes: Any) -> None:
        self.chosen_aims = self.aims.changed(**changes)
        self._notify()

    def forget_aims(self) -> None:
        self.chosen_aims = None
        self._notify()

    def auto_tune(
        self,
        on_progress: Callable[[float], None] | None = None,
        *,
        afresh: bool = False,
        **changes: Any,
    ) -> "Fit":
        """`afresh` starts from the untuned settings, whatever has been locked or added since."""
        self.sync_labels()
        aims, card = self.aims.changed(**changes), self.scorecard
        visible = self.to_tune
        start = untuned(card)
        certifies, locked = bool(aims.limit and card.tuned.groups), self.locked
        kept = kept_choices(card, start, locked) if start and certifies else []
        if start and (afresh or (certifies and not kept)):
            # Labels can't test a scorecard that they have shaped.
            card, kept, locked = start, [], locked - moved_locks(card, start, locked)
        lock = sorted(locked.intersection(lockable(card)))
        try:
            fit = aims.tune(visible, card, lock=lock, on_progress=on_progress, **self.allowed)
        except NotCertified as refusal:
            if kept:
                raise AlreadyShaped(kept) from refusal
            if certifies and not start and Scores(visible).optimistic.any():
                raise NotCertified(NO_START) from refusal
            raise
        self.chosen_aims, self.locked = aims, locked
        self.use(measure(self._runs, fit.scorecard, **self.allowed))
        resumed = card is not start and not same_settings(card, self.first.scorecard)
        return replace(fit, resumed=resumed)

    def reset(self) -> None:
        self.history.add(Step(self, self.first))
        self.show(self.first)

    def show(self, runs: Measurements, setting: object = None) -> None:
        """Put one of the history's steps on show."""
        before, self._runs, self._in_drag = self._runs, runs, True
        self._passed_before = passed = self.scores.passed
        if roles_of_criteria(runs.scorecard) == roles_of_criteria(before.scorecard):
            self._setting = setting
            self._score(same_values=runs.values is before.values)
        elif self.criterion in (None, *self.criteria):
            self.switch(self.criterion, passed)  # The implied labels change too.
        else:
            self.switch(None)

    def check_save(self, path: PathLike, force: bool = False) -> None:
        protect(path, self.scores.runs.source.paths, self.labels.path)
        if Path(path).expanduser().absolute() == self.labels.path:
            raise InputError(f"{path} is kept for the labels. Write to another file.")
        check_destination(path, force)

    def save(self, path: PathLike, force: bool = False) -> list[str]:
        """Write the scorecard, with `required` set as tuning sets it, and say how that is."""
        self.check_save(path, force)
        if self.files.has_other_setup(path) and not force:
            raise refusal(path, OTHER_SETUP)
        card, loaded = self.scorecard, self.loaded
        # A change would void what a tuning has certified, and alter a scorecard that was only read.
        only_read = loaded and loaded.data.profile and same_settings(card, loaded)
        if not only_read and not card.is_as_tuned:
            card = card.replace(rules=settle_required(self.whole.with_scorecard(card)).rules)
        card.save(path, force=force)
        self.files.note(path)
        unrun = describe_unrun(self.whole, card)
        if not same_settings(card, self.whole.scorecard):
            self.loaded = card
            self.use(card)
        return [*required_notes(card, self.whole), *unrun]

    def label(
        self, row: int, action: Answer, rule: str | None = None, picked: Picked = "by hand"
    ) -> None:
        self.labels.give(row, action, column_of(rule), picked)
        self.count_labels()

    def looks(self) -> list[str | None]:
        """The fingerprint of the scorecard at each final check of these rows."""
        return self._looks.fingerprints(self.whole)

    def sync_labels(self) -> bool:
        """Take in what has been saved since. True if there was any, which redraws the screen."""
        self.labels.sync()
        if is_new := self.labels.ledger.votes is not self._counted:
            self.count_labels()
        return is_new

    def sample(
        self, rows: np.ndarray, runs: Measurements | None = None, rule: str | None = None
    ) -> LabelledRows:
        """The random labels among some rows: those on show, those of `runs`, or a rule's own."""
        sample = (self.scores.runs if runs is None else runs).label_sample
        labels = sample.random_sample(rule)
        chosen = np.flatnonzero(rows & labels.notna().to_numpy())
        given = labels.iloc[chosen].to_numpy(bool)
        # Numbered anew, so that a sum by group takes as long as the labels and not the rows.
        groups = np.unique(self._groups[chosen], return_inverse=True)[1]
        return LabelledRows(chosen, given, groups, sample.design[chosen])

    def cell(self, name: str) -> np.ndarray:
        """Where the rows in view fall in a cell of the confusion matrix."""
        label, verdict = CELLS[name]
        return self.in_view & (self.label_values == label) & (self.scores.passed == verdict)

    def forget_flips(self) -> None:
        self._passed_before = self.scores.passed

    def flipped(self) -> np.ndarray:
        """Where the last change to the scorecard turned the verdict of a row in view."""
        return self.in_view & (self._passed_before != self.scores.passed)

    def _on_show(self, runs: Measurements) -> Measurements:
        return runs.for_criterion(self.criterion) if self.criterion else runs

    def count_labels(self) -> None:
        runs, self._counted = self._runs, self.labels.ledger.votes
        # Batches are weighed by the labels here, and not by those of a table that these came from.
        drawn = runs.drawn if runs.drawn.sampling else Drawn()
        runs = replace(runs, table=self.labels.table, votes=self._counted, drawn=drawn)
        self.whole = with_overall_labels(runs)
        shown = replace(self._on_show(self.whole), **self.measured.runs.matrices)
        self.label_values, self._suggestions = shown.votes.labels("label"), None
        # New labels change no score, and scoring again would slow each press of a key.
        self.measured = self.measured.relabelled(shown)
        self.scores = self.measured.out_of_fold_like(self.scores)
        self.random_sample = self.sample(self.in_view)
        self._rare_class = default_goal(self.measured.runs, among=self.in_view) == "balanced"
        self.at_start = self.random_sample.summary(self.start.passed)
        self._summarise()

    def _score(self, same_values: bool) -> None:
        runs, labelled = self._runs, self.whole
        drawn = runs.drawn if runs.drawn.sampling else Drawn()
        self.whole = replace(runs, table=labelled.table, votes=labelled.votes, drawn=drawn)
        shown = self.whole
        if self.criterion:
            own = runs.scorecard.criterion(self.criterion)
            is_quick = same_values and list(own.rules) == list(self.card.rules)
            shown = self.measured.runs.with_scorecard(own) if is_quick else self._on_show(shown)
        if shown.values is not self.measured.runs.values:
            self.ran, self._suggestions = set(shown.ran), None
        self.measured = Scores(shown)
        self.scores = self.measured.out_of_fold_like(self.scores)
        self._summarise()

    def _summarise(self) -> None:
        passed = self.scores.passed
        unchanged = np.array_equal(passed, self.start.passed)
        self.summary = self.at_start if unchanged else self.random_sample.summary(passed)
        self._notify()

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()


def column_of(rule: str | None) -> str:
    return PREFERENCE if rule == BETTER else RATING if rule == GRADE else label_question(rule)
