"""What Auto-tune is asked for, and the scorecard from which it can honestly certify that."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from iris_calib._utils.display import listed
from iris_calib._utils.errors import InputError
from iris_calib.data.votes import label_question
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.pairs import Pairs
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.tuning.guarantees.bound import Bound, NotCertified
from iris_calib.tuning.plan import Goal, Plan
from iris_calib.validation.choices import lock_name

if TYPE_CHECKING:
    from iris_calib.tuning.result import Fit

# One tuning certifies one of these.
LIMITS = ("max_error", "review_share", "max_false_pass")

NO_START = (
    "Not certified: these labels shaped the scorecard, so they can't test it, and it doesn't "
    "record its untuned settings. Press Set-up and Start afresh, and then Auto-tune."
)


@dataclass(frozen=True)
class Aims:
    """The options beside Auto-tune. Each is the argument of `tune` that has its name."""

    goal: Goal | None = None
    false_pass_cost: float = 1
    max_error: float | None = None
    review_share: float | None = None
    max_false_pass: float | None = None
    defer: str | None = None
    defer_share: float | None = None
    learn: bool = True

    def __post_init__(self) -> None:
        Plan(
            goal=self.goal or "agreement",
            false_pass_cost=self.false_pass_cost,
            defer_share=self.defer_share or 0,
        )
        Bound(self.max_false_pass, self.max_error, self.review_share)

    @classmethod
    def of(cls, card: Scorecard) -> Self:
        """What the scorecard was tuned with."""
        tuned, cascade = card.tuned, card.cascade
        certified = tuned.review.max_error if tuned.review and card.review else None
        share = tuned.review_share if certified else None
        return cls(
            # The record leaves out the usual goal. Only `tune` writes a seed.
            goal=tuned.goal or (None if tuned.seed is None else "agreement"),
            false_pass_cost=tuned.false_pass_cost or 1,
            max_error=certified if share is None and certified != 1 else None,
            review_share=share,
            max_false_pass=None if certified else tuned.max_false_pass,
            defer=cascade.rule if cascade else None,
            defer_share=cascade.share if cascade else None,
            learn=not tuned.no_learn,
        )

    @property
    def limit(self) -> str | None:
        """The name of the limit to certify, if there is one."""
        return next((name for name in LIMITS if getattr(self, name) is not None), None)

    def changed(self, **changes: Any) -> Self:
        """A new limit takes the place of the last."""
        if any(changes.get(name) is not None for name in LIMITS):
            changes = dict.fromkeys(LIMITS) | changes
        if "defer" in changes and not changes["defer"]:
            changes = {"defer_share": None} | changes | {"defer": None}
        return replace(self, **changes)

    def tune(self, runs: Measurements, card: Scorecard, **options: Any) -> "Fit":
        from iris_calib.tuning.tune import tune

        # To `tune`, None means the rule that the scorecard defers already.
        arguments: dict[str, Any] = asdict(self) | {"defer": self.defer or ""}
        if not self.goal and _only_graded(runs):
            if self.limit or self.defer:
                raise InputError(
                    "grades alone have no verdict for a guarantee or a cascade. Set both to None "
                    f"under Options, or give some {runs.noun}s a pass or a fail in the Label tab."
                )
            arguments["goal"] = "ranking"
        return tune(runs, card, **arguments, **options)


def _only_graded(runs: Measurements) -> bool:
    if isinstance(runs, Pairs):
        return False
    verdicts = runs.votes.labelled("label", *map(label_question, runs.scorecard.criteria))
    return bool(runs.label_sample.given_ratings().count()) and not verdicts.any()


class AlreadyShaped(NotCertified):
    """The labels can't certify settings that were chosen with them in view."""

    def __init__(self, kept: list[str]) -> None:
        super().__init__(
            f"Not certified with {listed(kept)}. Labels can't test what was chosen with them in "
            "view, and there are too few newer ones. Auto-tune can certify without that."
        )


def locks_within(locked: Collection[str], criterion: str | None) -> set[str]:
    """As a criterion's own scorecard names them. A lock that names no criterion is for all."""
    return {name.removeprefix(lock_name("", criterion)) for name in locked}
