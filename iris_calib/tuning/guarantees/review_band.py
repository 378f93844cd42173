"""A review band, certified by Learn-then-Test on groups that the fit never saw."""

from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from iris_calib._utils.display import Shown, counted
from iris_calib._utils.options import option
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.unsure import NONE_PASS, ReviewBand
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.binomial import one_sided
from iris_calib.stats.clusters import design_effect, totals
from iris_calib.stats.estimate import Estimate, figures_of
from iris_calib.stats.intervals import proportion
from iris_calib.tuning.best_threshold import best_threshold
from iris_calib.tuning.guarantees.bound import (
    Bound,
    Certified,
    NotCertified,
    already_met,
    fewest_to_test,
    untestable_groups,
)
from iris_calib.tuning.learning.familiarity import with_familiarity
from iris_calib.tuning.objectives.objective import Objective
from iris_calib.tuning.plan import Plan
from iris_calib.tuning.profiling import scored_weights
from iris_calib.tuning.score_ranges import Scale, least_sure, traffic
from iris_calib.tuning.tradeoffs import STEPS, Curve, curve_points
from iris_calib.validation.folds import set_aside

TEST_SHARE = 0.6  # of the groups: a fit needs fewer labels than a test does
FEWEST_TO_FIT = 20  # groups
# The shares of the traffic that the candidate bands send to review, from the widest band down.
SHARES = np.arange(90, -1, -1) / 100
POWER = 0.8  # the chance of a certificate that the labels asked for should give


@dataclass(frozen=True, repr=False, eq=False)
class Review(Shown):
    """A certified review band. Printed, it says what holds and what voids it.

    Attributes:
        band: The scores that go to a person, from `low` to below `high`. With a cascade,
            `band.deferred` is the range for the deferred rows.
        max_error: The bound on disagreement with people among the rows that are decided.
        confidence: The confidence with which it holds.
        decided: The share of the rows that need no review, in groups that the fit never saw.
        error: The disagreement on those. Under `max_error=` they chose the band, so rely on the
            bound rather than on this.
        groups: How many such groups there were.
        ties: How many of the decided rows have a coin's label, since their raters are tied.
        curve: Error against the share decided. `to_frame()` gives it as a table.
    """

    band: ReviewBand
    max_error: float
    confidence: float
    decided: Estimate
    error: Estimate
    groups: int
    ties: int
    curve: Curve
    noun: str = field(repr=False)
    sends_unfamiliar: bool = field(default=False, repr=False)

    @property
    def statement(self) -> str:
        """What is guaranteed, and what voids that."""
        from iris_calib.summaries.tuning import review_statement

        return review_statement(self)

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        figures = figures_of(self)
        del figures["band"]
        figures |= {"curve": self.curve.to_dict(), "statement": self.statement}
        return self.band.model_dump() | figures


class Decisions:
    """A scorecard's verdicts on labelled rows, and what a band would leave of them."""

    def __init__(self, runs: Measurements, card: Scorecard) -> None:
        labels = runs.label_sample.random_sample()
        self.scores, self.design = Scores(runs.with_scorecard(card)), runs.label_sample.design
        self.groups = runs.group_codes
        # The rows whose labels are a random sample.
        self.sampled = labels.notna().to_numpy()
        self.wrong = self.scores.passed != labels.to_numpy(bool, na_value=False)

    def decided(self, band: ReviewBand) -> np.ndarray:
        return self.sampled & ~self.scores.sent_by(band)

    def share_decided(self, band: ReviewBand, confidence: float) -> Estimate:
        rows, decided = self.sampled, self.decided(band)
        return proportion(decided[rows], self.groups[rows], confidence, weights=self.design[rows])

    def error(self, band: ReviewBand, confidence: float, exact: bool = False) -> Estimate:
        rows = self.decided(band)
        return proportion(
            self.wrong[rows],
            self.groups[rows],
            confidence,
            weights=self.design.sliced(rows, self.sampled[rows]),
            exact=exact,
            if_empty=f"no labelled {self.scores.runs.noun} is decided",
        )

    def bound(self, band: ReviewBand, confidence: float) -> float:
        """Clopper and Pearson's one-sided limit, on the effective size of groups and weights."""
        high = self.error(band, one_sided(confidence), exact=True).high
        return 1.0 if high is None else high

    def evidence(self, band: ReviewBand) -> tuple[float, float]:
        """The error among the decided rows, and about how many independent rows that rests on."""
        if not (rows := self.decided(band)).any():
            return 0.0, 0.0
        wrong, weights = self.wrong[rows], self.scores.runs.label_sample.weights[rows]
        error = float(np.average(wrong, weights=weights))
        effect = design_effect(*totals(wrong - error, self.groups[rows]), error * (1 - error))
        return error, float(weights.sum() ** 2 / (weights @ weights) / effect)


def certify_band(objective: Objective, bound: Bound) -> tuple[Certified, Review]:
    """Fit on some groups of the labelled rows, and test bands on the rest."""
    max_error, confidence = bound.max_error, objective.plan.confidence
    if max_error and (why := already_met(objective.runs, max_error)):
        raise NotCertified(f"Not certified. {why}")
    tested = _rows_to_test(objective, max_error)
    objective = objective.with_fitted_rules(tested)
    tuned = objective.fit(objective.runs.take(~tested))
    # The bands are tested as they will be used, with the unfamiliar rows sent to review.
    watched, card = with_familiarity(objective, tuned, tested, bound.review_share)
    runs, plan = watched.runs, objective.plan
    train = runs.take(~tested)
    fitted, test = (Decisions(rows, card) for rows in (train, runs.take(tested)))
    *bands, asked = _bands(fitted, watched, [*SHARES, bound.review_share or 0])
    bands = list(dict.fromkeys(bands))

    if max_error is None:
        if (highest := test.bound(asked, confidence)) == 1:
            raise NotCertified(
                f"Not certified: this band leaves no unseen {runs.noun} rightly decided. Review a "
                f"smaller share, or label more {runs.noun}s."
            )
        band, max_error = asked, float(np.ceil(highest * 1000) / 1000)
    else:
        # The order is fixed without the test's labels, and the test stops at its first failure. So
        # it needs no correction for the number of bands, though the error needn't rise steadily.
        ordered = bands[_likeliest_to_pass(fitted, test, bands, max_error) :]
        passing = list(takewhile(lambda band: test.bound(band, confidence) <= max_error, ordered))
        if not passing:
            raise _refusal(Decisions(runs, card), bands, plan, max_error)
        band = passing[-1]
    review = _review(test, band, bands, max_error, confidence)
    verdicts = pd.Series(test.scores.passed, runs.table.index[tested], "boolean")
    return Certified(objective, tuned.replace(review=band), verdicts), review


def _rows_to_test(objective: Objective, max_error: float | None) -> np.ndarray:
    """Groups with a random label, apart from those that shaped the starting scorecard."""
    runs, plan = objective.runs, objective.plan
    fewest = 1 if max_error is None else fewest_to_test(max_error, plan.confidence)
    sampled = runs.label_sample.random_sample().notna().to_numpy()
    usable = runs.groups.isin(runs.groups[sampled & ~Scores(runs).optimistic]).to_numpy()
    # Targeted labels alone would make a poor fit, so the share is of the groups with a random one.
    groups = max(round(TEST_SHARE * runs.groups[sampled].nunique()), fewest)
    groups = max(min(groups, runs.groups.nunique() - FEWEST_TO_FIT), 0)
    tested = set_aside(runs, plan.seed, usable, usable, groups)
    if runs.groups[tested].nunique() < fewest or runs.labels[~tested].nunique() < 2:
        raise _untestable(objective.with_fitted_rules(), max_error)
    return tested


def _review(
    test: Decisions, band: ReviewBand, others: list[ReviewBand], limit: float, confidence: float
) -> Review:
    """The figures of the chosen band, and a curve through some of the others."""
    shares = np.array([test.share_decided(each, confidence).value or 0 for each in others])
    shown = [band, *(others[abs(shares - step).argmin()] for step in STEPS[1:])]
    decided = [test.share_decided(each, confidence) for each in shown]
    errors = [test.error(each, confidence) for each in shown]
    curve = Curve("decided", "error", curve_points(decided, errors))
    groups, noun = len(np.unique(test.groups[test.sampled])), test.scores.runs.noun
    ties = test.scores.runs.take(test.decided(band)).label_sample.ties
    figures = decided[0], errors[0], groups, ties, curve
    return Review(band, limit, confidence, *figures, noun, bool(test.scores.scorecard.familiarity))


def _bands(fitted: Decisions, objective: Objective, shares: list[float]) -> list[ReviewBand]:
    """For each share of the traffic, the band that sends the least sure of it to review."""
    train, card, plan = fitted.scores, fitted.scores.scorecard, objective.plan
    rows, weights = traffic(objective.all_rows.with_scorecard(card))
    scores, scales = Scores(rows), []
    weights = scored_weights(scores, weights)
    labels = train.runs.labels.to_numpy(bool)
    even = replace(plan, goal="agreement", false_pass_cost=1).sample_weights(train.runs)
    if card.cascade:
        always = card.replace(cascade=card.cascade.model_copy(update={"low": 0, "high": NONE_PASS}))
        stages = train.before_deferring(), Scores(train.runs.with_scorecard(always))
        cheap, full = (_scale(stage, labels, even) for stage in stages)
        if cheap and full:
            scales = [cheap, full._replace(rows=scores.deferred)]
    if not scales and (plan.goal == "balanced" or plan.false_pass_cost != 1):
        # These goals move the threshold away from the score at which people are split evenly.
        middle, _ = best_threshold(train.passes_up_to, labels, even)
        scales = [Scale(float(np.clip(middle, 0, 1)))]
    found = least_sure(
        scores, weights, shares, never=scores.vetoed, always=scores.unfamiliar, scales=scales
    )
    return [ReviewBand(**dict(own), deferred=next(iter(late), None)) for own, *late in found]


def _scale(scores: Scores, labels: np.ndarray, weights: np.ndarray) -> Scale | None:
    """A stage's scale, by logistic regression, so that the two stages' scores can be compared."""
    from sklearn.linear_model import LogisticRegression

    lowest, highest = scores.totals.widest_bounds
    rows = (lowest == highest) & ~scores.blocked
    if len(set(labels[rows])) < 2:
        return None
    centre, spread = lowest[rows].mean(), lowest[rows].std()
    standard = (lowest[rows, None] - centre) / max(spread, 1e-9)
    curve = LogisticRegression().fit(standard, labels[rows], weights[rows])
    if (slope := curve.coef_.item()) < 1e-3:
        # Such a score tells nothing, so its rows are the first for review.
        return Scale(scores.scorecard.threshold, 1e-3)
    return Scale(float(centre - curve.intercept_.item() / slope * spread), float(slope / spread))


def _likeliest_to_pass(
    fitted: Decisions, test: Decisions, bands: list[ReviewBand], limit: float
) -> int:
    """Where the test starts, judged by the training rows. A wider band leaves too few to test."""
    sizes = np.array([len(np.unique(test.groups[test.decided(band)])) for band in bands])
    errors, rows = np.array([fitted.evidence(band) for band in bands]).T
    # The fit's own rows flatter it, most of all where few of them are decided.
    errors = (errors * rows + 1) / (rows + 2 / limit)
    return int(np.argmax((limit - errors) * np.sqrt(sizes)))


def _untestable(objective: Objective, limit: float | None) -> NotCertified:
    runs, plan = objective.runs, objective.plan
    sampled, seen = runs.label_sample.random_sample().notna().to_numpy(), Scores(runs).optimistic
    have, groups = runs.groups[sampled & ~seen].nunique(), runs.groups.nunique()
    fewest = FEWEST_TO_FIT if limit is None else fewest_to_test(limit, plan.confidence)
    short = max(fewest - have, fewest + FEWEST_TO_FIT - groups, FEWEST_TO_FIT // 2)
    more = int(np.ceil(short * len(runs) / groups))
    if limit is not None:
        fitted = Decisions(runs, objective.fit(runs))
        bands = _bands(fitted, objective, list(SHARES))
        more = max(more, _refusal(fitted, bands, plan, limit).labels_needed or 0)
    said = (
        f"Not certified: too few labels. The test takes at least {fewest:,} groups with a random "
        f"label, and the fit {FEWEST_TO_FIT} others with labels of both kinds. There are "
        f"{groups:,}, and {have:,} could be tested on. Label about {more:,} more rows, from new "
        "groups chosen at random."
    )
    return NotCertified(said + untestable_groups(runs, seen), more)


def _refusal(found: Decisions, bands: list[ReviewBand], plan: Plan, limit: float) -> NotCertified:
    """Why no band passed, and what would do. This is advice, so it draws on all the labels."""
    said = (
        f"Not certified: no review band was shown to leave at most {limit * 100:g}% error, with "
        f"{plan.confidence * 100:g}% confidence."
    )
    errors, rows = np.array([found.evidence(band) for band in bands]).T
    if not rows.any():
        return NotCertified(f"{said} No randomly chosen row is both labelled and decided.")
    lows = [found.error(band, plan.confidence).low or 0 for band in bands]
    if min(low for low, n in zip(lows, rows, strict=True) if n) > limit:
        best = bands[int(np.argmin(np.where(rows > 0, errors, 2)))]
        vetoes = int((found.scores.vetoed & found.wrong & found.sampled).sum())
        said += (
            f" Even on the surest rows it is {found.error(best, plan.confidence)}, so more labels "
            f"won't help: add a better rule or judge, or see what {option('--review-share')} can "
            "certify."
        )
        if vetoes:
            said += f" Vetoes go to no review, and they fail {counted(vetoes, 'accepted row')}."
        return NotCertified(said)

    guessed = (errors * rows + 1) / (rows + 2 / limit)
    # If no band's error is clearly under the limit, the advice assumes that one is at 80% of it.
    if assumed := not ((guessed < 0.8 * limit) & (rows > 0)).any():
        guessed = np.where(np.less_equal(lows, limit), 0.8 * limit, 1)
    rates = np.array([np.full(len(bands), limit), guessed])
    spread = ndtri([plan.confidence, POWER]) @ np.sqrt(rates * (1 - rates))
    with np.errstate(divide="ignore"):
        growth = (spread / np.maximum(limit - guessed, 0)) ** 2 / (rows * TEST_SHARE)
    more = int(np.ceil(found.sampled.sum() * max(growth.min() - 1, 0.25)))
    if assumed:
        best = bands[int(growth.argmin())]
        said += (
            f" On the surest rows it is {found.error(best, plan.confidence)}, so a higher limit or "
            f"a better rule may be needed. Were it really {80 * limit:.3g}%, about {more:,} more "
            "labels would do."
        )
    else:
        said += f" Label about {more:,} more rows, from new groups chosen at random."
    return NotCertified(said, more)
