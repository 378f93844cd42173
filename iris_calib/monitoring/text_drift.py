"""Whether texts are unlike those that a rule learned from, which its own values needn't show."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from iris_calib.data.table import ids
from iris_calib.rules.batch import Batch, text
from iris_calib.rules.kind import FITTED
from iris_calib.rules.learned.familiarity import OPENINGS, Known, openings
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.profile import Profile
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.binomial import tail_of
from iris_calib.stats.estimate import Estimate, figures_of
from iris_calib.stats.intervals import proportion
from iris_calib.stats.shifts import SMALL_SHIFT, Shift, effective_rows, share_shift

# Where a table without its texts keeps the hashes of their openings.
OPENING_COLUMNS = [f"_opening{length}" for length in OPENINGS]


@dataclass(frozen=True)
class TextDrift:
    """The new rows' texts, beside those that the learned rule was fitted on.

    Attributes:
        unfamiliar: The share of the rows on which `familiarity` fires.
        unfamiliar_then: That share in calibration.
        more_unfamiliar: Whether it has clearly grown, beyond what one known agent alone would give.
        new_opening: The share of the rows that open with one new stock phrase, if there is one.
        example: The id of such a row.
        opening: That phrase, as one of the `OPENING_COLUMNS` and its hash there.
    """

    unfamiliar: Estimate
    unfamiliar_then: float
    more_unfamiliar: bool
    noun: str
    new_opening: float | None = None
    example: str | None = None
    opening: tuple[str, int] | None = None

    @classmethod
    def of(
        cls,
        scores: Scores,
        profile: Profile | None,
        confidence: float,
        min_shift: float = SMALL_SHIFT,
        share: float = 1,
    ) -> Self | None:
        """None without a learned rule. The tests may use this `share` of the false alarms."""
        runs, name = scores.runs, scores.scorecard.familiarity
        if not name or not profile or profile.unfamiliar_rate is None:
            return None
        if FITTED not in (options := scores.scorecard.rules[name].options):
            return None
        groups, same = runs.group_codes, profile.is_of(runs.values)

        def is_more(shift: Shift, tests: int = 1) -> bool:
            # One-sided, since texts that are more familiar do no harm.
            beyond_chance = shift.p_value / 2 * tests <= share * tail_of(confidence)
            return not same and bool(shift.size >= min_shift and beyond_chance)

        rows, then = scores.unfamiliar, profile.unfamiliar_rate
        n = effective_rows(rows, groups)
        # The new rows may all be from the least usual of the known agents, which is no drift.
        is_mix = "agent" in runs.table and runs.table["agent"].nunique() > 1
        bar = then if is_mix else profile.unfamiliar_highest or then
        more = is_more(share_shift(bar, max(profile.rules[name].n, 1), rows.mean(), n))
        found = proportion(rows, groups, confidence), then, more, runs.noun

        known = Known.model_validate(options[FITTED])
        # The most that an opening can have had of the examples, and still not be known.
        before = min((known.fewest - 1) / known.groups, 1)
        for column, hashes in opening_columns(runs).items():
            commonest = (
                hashes.value_counts().sort_index().sort_values(ascending=False, kind="stable")
            )
            for rank in np.flatnonzero(~known.has(commonest.index.to_numpy(np.uint32)))[:1]:
                rows = hashes.to_numpy() == commonest.index[rank]
                shift = share_shift(before, known.groups, rows.mean(), effective_rows(rows, groups))
                # Any opening that is as common could have been the one that the examples missed.
                if is_more(shift, len(OPENINGS) * (rank + 1)) and len(set(groups[rows])) > 2:
                    example = str(min(ids(runs.table)[rows]))
                    return cls(*found, float(rows.mean()), example, (column, commonest.index[rank]))
        return cls(*found)

    @property
    def drifted(self) -> bool:
        return self.more_unfamiliar or self.new_opening is not None

    def rows_in(self, scores: Scores) -> np.ndarray:
        """The rows of any run that have the kind of text that has drifted."""
        rows = scores.unfamiliar & self.more_unfamiliar
        if self.opening and self.opening[0] in (hashes := opening_columns(scores.runs)):
            rows |= hashes[self.opening[0]].to_numpy() == self.opening[1]
        return rows

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        shares = figures_of(self, "drifted", "unfamiliar", "unfamiliar_then")
        return shares | figures_of(self, "new_opening", "example")

    def __str__(self) -> str:
        from iris_calib.summaries.drift import describe_text_drift

        return describe_text_drift(self)


def count_learned(card: Scorecard) -> int:
    """How many verdicts, overall and by criterion, rest on a rule that learned from texts."""
    return sum(bool(each.familiarity) for each in (card, *map(card.criterion, card.criteria)))


def opening_columns(runs: Measurements) -> pd.DataFrame:
    """The hashes of the outputs' openings. Sessions and saved measurements have none."""
    if OPENING_COLUMNS[0] in runs.table:
        return runs.table[OPENING_COLUMNS]
    if "output" not in runs.table or runs.of_sessions or not count_learned(runs.scorecard):
        return runs.table[[]]
    hashes = openings(text(Batch(runs.table), "output"))
    # As objects, since a column of numbers would be taken for a score.
    return pd.DataFrame(hashes, runs.table.index, OPENING_COLUMNS).astype(object)


def drifted_texts(scores: Scores, confidence: float) -> TextDrift | None:
    """The first drift that is found, since all the criteria read the same texts."""
    share = 1 / max(count_learned(scores.scorecard), 1)
    for each in scores, *scores.criteria.values():
        found = TextDrift.of(each, each.scorecard.data.profile, confidence, share=share)
        if found and found.drifted:
            return found
    return None


def text_warnings(scores: Scores, confidence: float) -> list[str]:
    """For a gate or a comparison, whose figures rest on the learned rule."""
    if not (found := drifted_texts(scores, confidence)):
        return []
    return [f"{scores.runs.source.name}: {found} Label a sample of these {found.noun}s."]
