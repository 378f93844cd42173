"""What a scorecard remembers of its tuning, so that figures from those rows can be told apart."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainSerializer, model_serializer

from iris_calib._utils.frozen import FrozenDict
from iris_calib._utils.hashing import hashes
from iris_calib._utils.strict import Strict
from iris_calib.scorecard.unsure import Certificate, Point

# Stored as one string, which is smaller and quicker to read than a list.
Hashes = Annotated[
    frozenset[str],
    BeforeValidator(lambda given: given.split() if isinstance(given, str) else given),
    PlainSerializer(lambda hashes: " ".join(sorted(hashes))),
]


def row_hashes(keys: Iterable[str], passed: Iterable[bool]) -> list[str]:
    """Each key is hashed with the row's verdict, so that a verdict which has changed is noticed."""
    return hashes(f"{key}:{bool(verdict)}" for key, verdict in zip(keys, passed, strict=True))


class Tuned(Strict):
    """The rows whose labels shaped a scorecard, as hashes, and what was fitted in each fold.

    `tuning_rows.py` writes and reads the rows, `fitted_values.py` the fitted rules' values, and
    `validation/record.py` the folds.

    Attributes:
        groups: The groups of those rows.
        seed: The seed that chose the folds.
        settings: The fingerprint for which the out-of-fold verdicts hold.
        held_out_passes: The rows, by their keys, that passed out of fold.
        held_out_fails: Those that failed.
        rows: The rows by their content, which outlasts new ids, with their folds and verdicts.
        lookalikes: The same for rows that say too little to be known one by one.
        known_by: The rules whose values are part of that content.
        grouped_by: The texts whose repeats made the groups.
        rated: Whether a lookalike is known by its rating, where it has one, and not its label.
        start: The settings before any label shaped them. See `validation/untuned.py`.
        shaped: For each judge whose prompt was aligned, or edited with rows in view, which of
            those groups and rows shaped it. On them, only its `held_out_values` are held out.
        folds: The settings that were tuned without each fold.
        withheld: The added rules that a fold must do without.
        unmoved: The rules whose thresholds owe nothing to the labels.
        cuts: The other rules' thresholds without each fold.
        held_out_values: For each fitted rule, the training rows with their out-of-fold values.
        goal: What the verdict was tuned for, if that wasn't agreement.
        uncalibrated: The threshold that tuning on preferences left, having no labels to fit it to.
        false_pass_cost: How many false fails a false pass was worth, if that wasn't 1.
        no_learn: Whether tuning was kept from trying the rule `learned`.
        unrestricted: Whether no lock or bound held any setting, so that `errors` may tune again.
        max_false_pass: The bound on false passes that was certified for `settings`.
        review_share: The most that the band was to send to review, if that was the limit given.
        review: What was certified of the review band. See `Scorecard.certificate`.
        review_curve: The held-out error at each share of rows decided, for as long as that holds.
        cascade_curve: The held-out agreement at each share of rows deferred, for `settings`.
    """

    groups: Hashes = frozenset()
    seed: int | None = None
    settings: str = ""
    held_out_passes: Hashes = frozenset()
    held_out_fails: Hashes = frozenset()
    rows: Hashes = frozenset()
    lookalikes: Hashes = frozenset()
    known_by: tuple[str, ...] = ()
    grouped_by: tuple[str, ...] = ()
    rated: bool = False
    start: str = ""
    shaped: dict[str, Hashes] = Field(default_factory=FrozenDict)
    folds: tuple[str, ...] = ()
    withheld: Hashes = frozenset()
    unmoved: Hashes = frozenset()
    cuts: dict[str, str] = Field(default_factory=FrozenDict)
    held_out_values: dict[str, Hashes] = Field(default_factory=FrozenDict)
    goal: Literal["balanced", "ranking"] | None = None
    uncalibrated: float | None = None
    false_pass_cost: float | None = Field(default=None, gt=0)
    no_learn: bool = False
    unrestricted: bool = False
    max_false_pass: float | None = Field(default=None, gt=0, lt=1)
    review_share: float | None = Field(default=None, ge=0, lt=1)
    review: Certificate | None = None
    review_curve: tuple[Point, ...] = ()
    cascade_curve: tuple[Point, ...] = ()

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: Any) -> dict[str, Any]:
        always = ("groups", "seed", "settings", "held_out_passes", "held_out_fails")
        return {key: value for key, value in dump(self).items() if value or key in always}
