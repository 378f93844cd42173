"""Which rows the labels speak for, and whether they look like a random sample of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from iris_calib._utils.display import counted, listed
from iris_calib._utils.errors import InputError, warn
from iris_calib._utils.options import option
from iris_calib.data.table import BATCH, RATING
from iris_calib.sampling.weighting import GIVE_SHARE
from iris_calib.scorecard.preferences import Preferences
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.estimate import plain
from iris_calib.stats.shifts import imbalance

# The most chance of warning about a random sample. The rules share half of it.
FALSE_ALARMS = 0.01


@dataclass(frozen=True, eq=False)
class Representation:
    """What a result should say about how its labels were drawn. Give it the unlabelled rows too."""

    scores: Scores | Preferences
    confidence: float = 0.95

    @cached_property
    def unlike_the_rest(self) -> str | None:
        """The notice that the labelled rows' scores differ from the others' beyond chance."""
        runs = self.scores.runs
        labels, sampling = runs.label_sample, runs.drawn.sampling
        given = runs.votes.labelled(labels.question) | runs.votes.labelled(RATING)
        chosen = given & ~labels.targeted
        if chosen.all() or not chosen.any() or labels.design.accepted:
            return None
        if not (gap := self._gap(chosen)):
            return None
        rows = f"{runs.noun}s"
        if sampling:
            return (
                f"Even within each {sampling.draw.by}, the labelled {rows}' scores are unlike the "
                "rest, so the figures may not hold for the traffic. Check "
                f"{option('--sampled-by')}. If another scorecard's verdict chose the {rows}, put "
                "that verdict in a column and name it."
            )
        return (
            f"The labelled {rows} don't look like a random sample: {gap} for the rest. So the "
            f"figures may not hold for the traffic. If the {rows} were drawn within classes, say "
            f"which: give label, verdict or a column to {option('--sampled-by')}."
        )

    def _gap(self, chosen: np.ndarray) -> str | None:
        """How the chosen rows differ from the others, if by more than chance."""
        runs = self.scores.runs
        layout = chosen, runs.label_sample.design.strata, runs.group_codes

        def distance(values: np.ndarray) -> float:
            ranks = pd.Series(values).astype("float32").rank(pct=True).fillna(0.5).to_numpy()
            return abs(imbalance(ranks, *layout))

        def means(values: np.ndarray) -> list[float]:
            return [pd.Series(values[rows]).mean() for rows in (chosen, ~chosen)]

        if isinstance(self.scores, Preferences):
            lead = self.scores.difference
            for name, values in ("the lead of a", lead), ("the gap in score", np.abs(lead)):
                if distance(values) > -ndtri(FALSE_ALARMS / 4):
                    return "{} averages {:.2f}, against {:.2f}".format(name, *means(values))
            return None
        passed, score = self.scores.passed, self.scores.score
        if max(distance(passed), distance(score)) > -ndtri(FALSE_ALARMS / 8):
            (ours, theirs), (our_score, their_score) = means(passed), means(score)
            return (
                f"{ours:.0%} of them pass, with a mean score of {our_score:.2f}, against "
                f"{theirs:.0%} and {their_score:.2f}"
            )
        # Before tuning, rules that run opposite ways can cancel in the score.
        varying = runs.values.columns[runs.values.max() > runs.values.min()]
        far = pd.Series({name: distance(runs.arrays[name]) for name in varying}, dtype=float)
        if len(far) and far.max() > -ndtri(FALSE_ALARMS / 4 / len(far)):
            ours, theirs = means(runs.arrays[str(far.idxmax())])
            return f"their {far.idxmax()} averages {ours:.3g}, against {theirs:.3g}"
        return None

    @cached_property
    def unknown_share(self) -> str | None:
        accepted = self.scores.runs.label_sample.design.accepted
        if not accepted or accepted.value is not None:
            return None
        return (
            f"The labels were sampled by label, but {accepted.reason}. Of the figures for the "
            f"traffic, only those within one label exist. Give the share with {GIVE_SHARE}."
        )

    @cached_property
    def unrepresented(self) -> list[dict[str, Any]]:
        """Each batch or class that has no random label yet, with its number of rows."""
        runs = self.scores.runs
        rows, sampling = ~runs.label_sample.design.covered, runs.drawn.sampling
        if rows.all() or not rows.any():
            return []
        names = {"batch": runs.table[BATCH].to_numpy()} if BATCH in runs.table else {}
        if sampling and sampling.classes is not None:
            names["class"] = runs.label_sample.classes
        sizes = pd.DataFrame(names)[rows].value_counts(dropna=False).sort_index()
        return sizes.rename("rows").reset_index().to_dict("records")

    @property
    def warnings(self) -> list[str]:
        return list(filter(None, [self.unlike_the_rest, self.unknown_share]))

    def warn(self) -> None:
        criterion = self.scores.runs.drawn.criterion
        for message in self.warnings:
            warn(f"On {criterion}: {message}" if criterion else message)

    def require_weights(self) -> None:
        """For a fit, which can't do without the accepted share."""
        if self.unknown_share:
            raise InputError(self.unknown_share)
        self.warn()

    def notes(self) -> list[str]:
        if gaps := self.describe_unrepresented():
            gaps += " Label some of them at random, with sample or in the Label tab."
        return list(filter(None, [self._weighting(), gaps]))

    def to_dict(self) -> dict[str, Any]:
        runs = self.scores.runs
        accepted = runs.label_sample.design.accepted
        return {
            "sampled_by": runs.drawn.sampling.draw.by if runs.drawn.sampling else None,
            "weighted": self._weighted,
            "accepted_share": plain(accepted.estimate(self.confidence)) if accepted else None,
            "unlike_the_rest": self.unlike_the_rest,
            "unrepresented": self.unrepresented,
        }

    @property
    def _weighted(self) -> bool:
        design = self.scores.runs.label_sample.design
        return self.scores.runs.drawn.sampling is not None or not design[design.covered].plain

    def _weighting(self) -> str | None:
        sampling = self.scores.runs.drawn.sampling
        if not sampling:
            return "Labels are weighted by the size of their batch." if self._weighted else None
        said = f"Sampled by {sampling.draw.by}: figures are weighted to speak for"
        if not (accepted := sampling.accepted):
            return f"{said} the traffic, and counts aren't."
        if accepted.value is None:
            return None
        if accepted.given:
            return f"{said} traffic with {accepted.value * 100:g}% accepted, and counts aren't."
        rows = f"{self.scores.runs.noun}s"
        source = "a regression on the rules" if sampling.regressed else "the verdict"
        return (
            f"{said} all the {rows}, and counts aren't. By the error rates of {source} "
            f"(Rogan-Gladen), {accepted.estimate(self.confidence)} of the {rows} are acceptable."
        )

    def describe_unrepresented(self) -> str | None:
        if not self.unrepresented:
            return None
        names = [
            ", ".join(f"{kind} {name}" for kind, name in part.items() if kind != "rows")
            for part in self.unrepresented
        ]
        rows = counted(sum(part["rows"] for part in self.unrepresented), self.scores.runs.noun)
        return (
            f"Figures from labels don't speak yet for {rows} with no random label: {listed(names)}."
        )
