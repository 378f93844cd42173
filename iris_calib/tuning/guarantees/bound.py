"""What tuning is asked to certify, and its refusal to."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from iris_calib._utils.display import counted
from iris_calib._utils.errors import InputError
from iris_calib._utils.options import flag, option
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.tuning.objectives.objective import Objective
from iris_calib.tuning.plan import Goal, rejected_share


@dataclass(frozen=True)
class Bound:
    """What tuning is asked to certify, if anything."""

    max_false_pass: float | None = None
    max_error: float | None = None
    review_share: float | None = None

    def __post_init__(self) -> None:
        if len(self.asked) > 1:
            raise InputError(
                f"One tuning certifies one limit. Give either {option(*map(flag, self.asked))}."
            )
        if (rate := self.max_false_pass) is not None and not 0 < rate < 1:
            raise InputError(f"The most false passes is a share such as 0.05, not {rate:g}.")
        if self.max_error is not None and not 0 < self.max_error < 1:
            raise InputError(f"The most error is a share such as 0.05, not {self.max_error:g}.")
        if self.review_share is not None and not 0 <= self.review_share < 1:
            raise InputError(f"The share to review is one such as 0.2, not {self.review_share:g}.")

    def suits(self, goal: Goal, defer: str | None) -> None:
        """Refuse what the goal rules out."""
        if goal == "ranking" and self.max_false_pass is not None:
            raise InputError(
                f"A ranking can't be certified. Leave out {option('--goal', '--max-false-pass')}."
            )
        if goal == "ranking" and (self.bands or defer):
            raise InputError(
                "A ranking needs every rule on every row, and has no verdict to certify. Leave "
                f"out {option('--goal')}, or the review band and {option('--defer')}."
            )

    @property
    def asked(self) -> list[str]:
        """The names of the limits that were given."""
        return [name for name, limit in asdict(self).items() if limit is not None]

    @property
    def bands(self) -> bool:
        """Whether that takes a review band."""
        return self.max_error is not None or self.review_share is not None


@dataclass(frozen=True, eq=False)
class Certified:
    """A scorecard that was fitted without some test rows, and its held-out verdicts on those."""

    # Its fitted rules never saw the test rows either.
    objective: Objective
    scorecard: Scorecard
    verdicts: pd.Series


class NotCertified(Exception):
    """Raised by `tune` when the guarantee of `max_false_pass` or a review band can't be given.

    Args:
        message: Why not, and what would mend it.
        labels_needed: About how many more labels would do, or None where more are unlikely to.

    Example:
        >>> frame = pd.DataFrame({"judge": [0.4, 0.1] * 30, "label": [True, False] * 30})
        >>> try:
        ...     ic.tune(frame, scores="judge", max_false_pass=0.01)
        ... except ic.NotCertified as refusal:
        ...     print(refusal.labels_needed > 100)
        True
    """

    def __init__(self, message: str, labels_needed: int | None = None) -> None:
        super().__init__(message)
        self.labels_needed = labels_needed

    def _render_traceback_(self) -> list[str]:
        # IPython shows these lines in place of a traceback.
        return [str(self)]

    def to_dict(self) -> dict[str, Any]:
        """The refusal as plain values for JSON."""
        return {"certified": False, "reason": str(self), "labels_needed": self.labels_needed}


def fewest_to_test(rate: float, confidence: float) -> int:
    """How many trials without a fault show that faults are rarer than `rate`."""
    return int(np.ceil(np.log(1 - confidence) / np.log(1 - rate)))


def untestable_groups(runs: Measurements, seen: np.ndarray) -> str:
    """For a refusal: how to test on the rows that the starting scorecard has `seen`, if any."""
    if not seen.any():
        return ""
    return (
        f" The starting scorecard was tuned on {counted(runs.groups[seen].nunique(), 'group')}, "
        "which can't test it: start from an untuned one to use them. Tuning does that by itself, "
        "unless it would lose a lock, an added rule, a changed veto or a fit to dropped texts."
    )


def already_met(runs: Measurements, max_error: float) -> str | None:
    """Why a limit on error says nothing, where one verdict for every row would meet it."""
    share = rejected_share(runs)
    if share is None or min(share, 1 - share) > max_error + 1e-9:
        return None
    meets = f"everything already meets a limit of {max_error * 100:.3g}% error"
    if share > 0.5:
        return (
            f"Failing {meets}, as only {1 - share:.1%} of the {runs.noun}s are accepted. Ask for "
            "less."
        )
    return (
        f"Passing {meets}, as only {share:.1%} of the {runs.noun}s are rejected. To bound how "
        f"many of those pass, use {option('--max-false-pass')}."
    )
