"""Placing the bands where the labels say that scores are safe, doubtful and bad."""

from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np

from iris_calib._utils.display import Shown
from iris_calib._utils.errors import InputError
from iris_calib._utils.signatures import spelled_out
from iris_calib.data.votes import votes_in_columns
from iris_calib.labels.votes import Votes
from iris_calib.sampling.representation import Representation
from iris_calib.scorecard.bands import NAMES, Bands, percent
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.measure import Card, Data, Measuring, score_rows
from iris_calib.stats.confusion import FP, TP, Confusion
from iris_calib.stats.estimate import Estimate, figures_of
from iris_calib.tuning.profiling import remember_data
from iris_calib.validation.folds import FOLDS, Folds
from iris_calib.validation.training_rows import labelled


@dataclass(frozen=True, repr=False)
class BandFit(Shown):
    """What `tune_bands` returns.

    Attributes:
        scorecard: The scorecard with its new bands.
        before: The share of each band's rows that was accepted, under the bands at the start.
        held_out: Each band's accepted share, under bands placed without the row's own group.
        start: The bands at the start.
        green: The chance of being accepted at which green starts.
        red: The chance at which red ends.
    """

    scorecard: Scorecard
    before: dict[str, Estimate]
    held_out: dict[str, Estimate]
    start: Bands
    green: float
    red: float
    runs: Measurements = field(repr=False, compare=False)
    sampling: Representation = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        ties = self.sampling.scores.runs.label_sample.ties
        placed = {"bands": self.scorecard.bands.model_dump(), "ties": ties}
        return placed | figures_of(self, "notes", "before", "held_out")

    @property
    def notes(self) -> list[str]:
        """What else should be known before the bands are used."""
        from iris_calib.summaries.tuning import band_notes

        return band_notes(self)


@spelled_out
def tune_bands(
    data: Data,
    scorecard: Card = None,
    *,
    green: float = 0.8,
    red: float = 0.2,
    confidence: float = 0.95,
    seed: int = 0,
    **options: Unpack[Measuring],
) -> BandFit:
    """Place the bands by a logistic curve of the labels on the score. No score changes.

    The curve is Platt scaling (Platt, 1999). The held-out shares are optimistic if the scorecard's
    weights were tuned on the same rows.

    Args:
        data: Labelled rows or sessions: anything that `measure` takes.
        green: Green starts where the chance of being accepted reaches this.
        red: Red ends where the chance of being accepted passes this.
        seed: Chooses the folds.

    Example:
        >>> frame = pd.DataFrame({"judge": [0.4, 0.1] * 30, "label": [True, False] * 30})
        >>> bands = ic.tune_bands(frame, scores="judge").scorecard.bands
        >>> list(bands.of([0.1, 0.4]))
        ['red', 'green']
    """
    if not 0 < red <= green < 1:
        raise InputError(
            f"red is {red:g} and green is {green:g}. They are chances of being accepted, with "
            "0 < red ≤ green < 1, such as 0.2 and 0.8."
        )
    scores = score_rows(data, scorecard, **options).out_of_fold()
    all_rows, drawn = scores.production.runs, Representation(scores, confidence)
    drawn.require_weights()
    random_votes = votes_in_columns(all_rows.label_sample.random_sample().to_frame())
    runs = replace(scores.runs, votes=Votes(all_rows.identity, random_votes))
    runs = labelled(runs.take(~np.isnan(scores.score)))
    flattered = scores.flattered(runs.scorecard.deciding)
    unseen = ~runs.table.index.isin(all_rows.table.index[flattered])
    labels, scores = runs.labels.to_numpy(bool), Scores(runs)
    groups, design = runs.group_codes, runs.label_sample.design
    accepted, rejected = (len(set(groups[labels == label])) for label in (True, False))
    if min(accepted, rejected) < FOLDS:
        raise InputError(
            f"Placing bands needs scored rows of each label in {FOLDS} groups or more, picked at "
            f"random. {runs.source.name} has {accepted} accepted and {rejected} rejected."
        )

    bands, start = _place(scores.score, labels, design.weights, green, red), runs.scorecard.bands

    def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        fitted = _place(scores.score[train], labels[train], design.weights[train], green, red)
        return fitted.ranks(scores.score[test])

    def shares(ranks: np.ndarray, rows: np.ndarray | bool = True) -> dict[str, Estimate]:
        tables = {
            name: Confusion.of(labels, (ranks == rank) & rows, groups, confidence, False, design)
            for rank, name in enumerate(NAMES)
        }
        empty = "the band is empty" if np.any(rows) else f"no labelled {runs.noun} is held out"
        return {name: table.share([TP], [FP], empty) for name, table in tables.items()}

    before = shares(start.ranks(scores.score))
    card = remember_data(runs.scorecard.replace(bands=bands), all_rows)
    held_out = shares(Folds.by_label(runs, seed).cross_fit(predict), unseen)
    return BandFit(card, before, held_out, start, green, red, runs, drawn)


def _place(
    scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, green: float, red: float
) -> Bands:
    from sklearn.linear_model import LogisticRegression

    # Platt's softened labels keep the curve finite where the score splits them perfectly.
    weights = weights / weights.min()
    accepted, rejected = weights @ labels, weights @ ~labels
    soft = np.where(labels, (accepted + 1) / (accepted + 2), 1 / (rejected + 2))
    points, grid = percent(scores), np.arange(101.0)
    centre, spread = points.mean(), points.std() or 1
    curve = LogisticRegression(C=1e4).fit(
        np.tile((points - centre) / spread, 2)[:, None],
        np.repeat([True, False], len(labels)),
        np.concatenate([soft * weights, (1 - soft) * weights]),
    )
    chance = curve.predict_proba(((grid - centre) / spread)[:, None])[:, 1]
    if chance[-1] < chance[0]:  # A score that runs the wrong way says nothing for a band.
        chance[:] = np.average(soft, weights=weights)
    starts_green = int((chance < green).sum())
    return Bands(orange=min(int((chance <= red).sum()), starts_green), green=starts_green)
