"""Every kind of interval and guarantee, in a seeded world whose truth is known.

Each must hold at the nominal rate less three standard errors. A weakened copy must not, which shows
both that the check can fail and that the interval isn't far too wide. The benchmarks, whose worlds
these mostly are, try many more cells and tune through the public calls.
"""

from contextlib import suppress
from functools import cache, partial
from itertools import accumulate

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

import iris_calib as ic
from benchmarks import (
    ranking_honesty,
    ratings_coverage,
    replacing,
    sessions,
    threshold_coverage,
    win_rates,
)
from benchmarks._coverage_intervals import World, generator
from benchmarks._coverage_rates import DROP, WEEKS, alarm_weeks
from benchmarks._coverage_weighted import TRAFFIC, Study
from iris_calib.analysis.sessions.portfolio import _mean_of_means
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats import shifts
from iris_calib.stats.agreement import nominal_alpha
from iris_calib.stats.alt_test import Panel
from iris_calib.stats.clusters import error_correlation
from iris_calib.stats.confusion import precision_at
from iris_calib.stats.cutoffs import Cutoffs, Floors
from iris_calib.stats.design import Design
from iris_calib.stats.estimate import Estimate, as_arrays
from iris_calib.stats.intervals import difference, mean, proportion, widened
from iris_calib.stats.preferences import Preferred
from iris_calib.stats.ranks import Rated, spearman
from iris_calib.stats.rounding import ANY
from iris_calib.stats.strata import stratified_difference
from iris_calib.stats.subgroups import Events, subsets_of
from iris_calib.stats.trend import linear_rise
from iris_calib.tuning.guarantees.bound import Bound
from iris_calib.tuning.guarantees.false_passes import certify_false_passes
from iris_calib.tuning.guarantees.review_band import certify_band
from iris_calib.tuning.objectives.labelled_rows import BALANCED, LabelledRows
from iris_calib.tuning.objectives.verdict import VerdictObjective
from iris_calib.tuning.plan import Plan
from iris_calib.validation.folds import Folds

LEVEL = 0.95
GROUPS = np.arange(400) // 10
EVEN = np.ones(len(GROUPS))
ALL_TRAFFIC = World(TRAFFIC, 0.7, 0.85, "60 uneven")
JUDGE = threshold_coverage.World(300, 0.4, 2, per_group=5)
CARD = ic.Scorecard(rules={"judge": {"ramp": [-5, 8]}})


def normals(rng, columns, groups=GROUPS):
    """Standard normal columns, half of whose variance is the group's."""
    own, shared = rng.normal(size=(2, columns, len(groups)))
    return (own + shared[:, groups]) / np.sqrt(2)


def beside(found, truth):
    return {kind: (estimate, truth[kind]) for kind, estimate in found.items()}


# A study gives each kind's estimate from one sample, and its true value.


def labels(world, rng):
    return beside(world.intervals(rng)[0], world.truth)


def drawn_by(classes, rng):
    return beside(Study(ALL_TRAFFIC, 300, classes).intervals(rng), ALL_TRAFFIC.truth)


def hard_groups(rng):
    """Where a group is hard, recall and specificity fall together."""
    bad, right = (
        rng.random(len(GROUPS)) < 0.5,
        rng.random(len(GROUPS)) < rng.beta(0.3, 0.2, 40)[GROUPS],
    )
    shares = (proportion(right[rows], GROUPS[rows]) for rows in (bad, ~bad))
    found = precision_at(0.5, *shares, error_correlation(right, (bad, ~bad), GROUPS))
    return {"precision at a prevalence": (found, 0.6)}


def other_figures(rng):
    quality, *noise = normals(rng, 4)
    accepted, (score, rival) = quality > -0.5, ndtr(quality + noise[:2] + np.array([[0.5], [0]]))
    right, was_right = noise[0] < np.where(accepted, 1.2, 0.5), noise[1] < 0.5
    rows = LabelledRows(EVEN > 0, accepted, GROUPS, Design.of(EVEN)).for_goal(BALANCED)
    yes = (quality + np.array(noise) > 0).sum(axis=0)
    return {
        "paired scores": (difference(score, rival, GROUPS), ndtr(0.5 / np.sqrt(3)) - 0.5),
        "paired, on one label": (
            difference(right, was_right, GROUPS, among=accepted),
            ndtr(1.2) - ndtr(0.5),
        ),
        "balanced agreement": (rows.agreement(accepted == right), ndtr([1.2, 0.5]).mean()),
        # Two signs of normals with a correlation of r have one of 2 arcsin(r) / π.
        "alpha, three raters": (nominal_alpha(yes, 3 - yes, GROUPS, LEVEL), 1 / 3),
    }


def drivers(rng):
    """A criterion adds 30 points, and goes along with another that adds 40."""
    quality, first, second, luck = normals(rng, 4)
    own, other = quality + first > 0, quality + second > 0
    accepted = ndtr(luck) < 0.2 + 0.3 * own + 0.4 * other
    found = stratified_difference(accepted * 1.0, own * 1.0, other * 1, GROUPS, EVEN, LEVEL, "")
    return {"driver": (found, 0.3)}


def trend(rng):
    weeks = GROUPS // 4
    scores = 0.7 * ndtr(normals(rng, 1)[0]) + 0.2 * weeks / weeks.max()
    return {"rise": (linear_rise(weeks, scores, GROUPS, LEVEL), 0.2)}


def portfolio(rng):
    columns, truth = sessions.agents(rng)
    parts = [(columns["m"][rows], columns["group"][rows]) for rows in columns["agent"] == np.c_[:3]]
    return {"mean of agents": (_mean_of_means([(mean(*part), *part) for part in parts]), truth)}


def rating_figures(rng, sizes, weighted=False):
    grades = ratings_coverage.GRADES["even"]
    return ratings_coverage.figures(*ratings_coverage.draw(rng, sizes, 0.6, grades, weighted))


@cache
def true_ratings():
    """From so many rows. test_ranks.py compares the values with other libraries'."""
    found = rating_figures(generator("ratings"), np.ones(50_000, int))
    return {kind: estimate.value for kind, estimate in found.items()}


def ratings(design, rng):
    sizes = ratings_coverage.DESIGNS[design]
    return beside(rating_figures(rng, sizes, "weighted" in design), true_ratings())


def judged_pairs(rng, groups):
    """People's choices, a judge's, a rival's, and the longer side. Its pull varies by request."""
    felt, (error, rival) = rng.normal(size=len(groups)), normals(rng, 2, groups)
    longer = rng.choice([-1, 1], len(groups))
    pull = rng.normal(0.5, 4, len(groups))[groups]
    leads = felt, felt + error / 2 + pull * longer, felt + 2 * rival
    return *map(win_rates.results, leads), longer


@cache
def true_preferences():
    people, judge, rival, longer = judged_pairs(generator("pairs"), np.arange(200_000))
    decided, strays = people != 0.5, abs(judge - people)
    toward, away = (strays[(people - 0.5) * longer * side < 0].mean() for side in (1, -1))
    return {
        "agreement": 1 - strays[decided].mean(),
        "with ties": np.mean(judge == people),
        "gain": (abs(rival - people) - strays)[decided].mean(),
        "bias": np.mean((judge - people) * longer),
        "leaning": toward - away,
    }


def preferences(rng):
    groups = np.arange(900) // 15
    choices, judge, rival, longer = judged_pairs(rng, groups)
    people = Preferred(choices, groups, Design.of(np.ones(len(groups))))
    summary = people.summary(judge - 0.5, judge, LEVEL)
    found = {
        "agreement": summary.agreement,
        "with ties": summary.with_ties,
        "gain": people.gain(judge - 0.5, rival - 0.5, LEVEL),
        "bias": people.bias(judge, longer, LEVEL),
        "leaning": people.leaning(judge, longer, LEVEL),
    }
    return beside(found, true_preferences())


def head_to_head(design, rng):
    card, ties = win_rates.SCORECARDS["good, biased"], win_rates.TIE_WITHIN
    corrected, alone, _ = win_rates.head_to_head(rng, 0.5, *card, *win_rates.DESIGNS[design])
    truth = ndtr([0.5 - ties, 0.5 + ties]).mean()
    return {"corrected win rate": (corrected, truth), "labelled win rate": (alone, truth)}


def league(rng, skill):
    design = win_rates.DESIGNS["20 whole groups of 10"]
    return win_rates.league(rng, np.array(skill), *win_rates.SCORECARDS["good, biased"], *design)


@cache
def true_win_rates(skill):
    return win_rates.against_the_rest(generator("league"), np.array(skill))


def against_the_rest(rng, skill=(-0.5, 0, 0.2, 0.5)):
    return {"win rate": (league(rng, skill).win_rate(0, LEVEL), true_win_rates(skill)[0])}


def rule_threshold(rng):
    found = threshold_coverage.judged(JUDGE.sample(rng), JUDGE.best + rng.choice([-1.0, 1.0]))
    held_out = beside(vars(found.held_out), JUDGE.truth(found.threshold.value))
    return held_out | {"threshold": (found.threshold, JUDGE.best)}


def rated_rows(rng, rows):
    frame = ranking_honesty.draw(rng, rows, 0.5)
    return frame.to_numpy()[:, :-2], frame["stars"].to_numpy(float), frame["group"].to_numpy()


@cache
def fresh_ratings():
    return rated_rows(generator("fresh"), 6000)[:2]


def held_out(rng):
    """Least squares on 20 columns stands in for the optimisers, which take too long."""
    (columns, stars, groups), (fresh, fresh_stars) = rated_rows(rng, 150), fresh_ratings()

    def fit(rows):
        return np.linalg.lstsq(columns[rows], stars[rows] - 3, rcond=None)[0]

    held = Folds.of(groups % 5).cross_fit(lambda train, test: columns[test] @ fit(train))
    own, later = (rows @ fit(slice(None)) for rows in (columns, fresh))
    rated, accepted = Rated(stars, groups, np.ones(len(stars))), stars > 3
    level = widened(LEVEL, accepted, held > 0.5, own > 0.5)
    return {
        "agreement": (
            proportion((held > 0.5) == accepted, groups, level),
            np.mean((later > 0.5) == (fresh_stars > 3)),
        ),
        "Spearman": (
            rated.summary(held, rated.widened(LEVEL, held, own)).spearman,
            spearman(later, fresh_stars, np.ones(len(later))).value,
        ),
    }


def cutoffs(values, bad, groups):
    design = Design.of(np.ones(len(bad)))
    return Cutoffs(*np.unique(values, return_inverse=True), bad, groups, design, ANY)


def no_effect(rng):
    """Tests where there is nothing to find. A p-value is a lower limit on an effect that is 0."""
    first, second, third = normals(rng, 3)
    hits, none = first > 0.5, np.zeros(len(GROUPS), int)
    events, bins = Events(hits, none, GROUPS), np.digitize([first, second], [-1, 0, 1])
    shares = [(s.mean(), shifts.effective_rows(s, GROUPS)) for s in (hits, second > 0.5)]
    ranks = [(np.bincount(b, minlength=4) / len(b), shifts.effective_rows(b, GROUPS)) for b in bins]
    p_values = {
        "drift in a share": shifts.share_shift(*shares[0], *shares[1]).p_value,
        "drift in ranks": shifts.rank_shift(*ranks[0], *ranks[1]).p_value,
        "an unfair sample": 2 * ndtr(-abs(shifts.imbalance(first, GROUPS < 15, none, GROUPS))),
        "a slice with more errors": events.test(subsets_of(np.where(third > 0.5, 0, -1))).p[0],
        "slices that differ": events.test_together(subsets_of(bins[1])),
        "a rule that predicts": cutoffs(second, hits, GROUPS).p_value,
    }
    effects = {kind: -ndtri(np.clip(p, 1e-9, 1 - 1e-9)) for kind, p in p_values.items()}
    return {kind: (Estimate(z, z - ndtri(LEVEL), np.inf, 0), 0) for kind, z in effects.items()}


# The study, how many times it is run, and the part of its margins that must fail to cover. A third
# is for intervals that allow for unseen rows, and so are cautious by design.
INTERVALS = {
    "independent labels": (partial(labels, World(120, 0.7, 0.85, "independent")), 200, 1 / 2),
    "30 labels": (partial(labels, World(30, 0.8, 0.9, "independent")), 150, 1 / 3),
    "labels in groups": (partial(labels, World(600, 0.7, 0.85, "60 uneven")), 200, 1 / 2),
    "hard groups": (hard_groups, 600, 1 / 2),
    "drawn by verdict": (partial(drawn_by, "verdict"), 100, 1 / 3),
    "drawn by label": (partial(drawn_by, "label"), 100, 1 / 3),
    "drawn by label, share given": (partial(drawn_by, "label, share given"), 100, 1 / 3),
    "drawn by batch": (partial(drawn_by, "batch"), 100, 1 / 3),
    "other figures in groups": (other_figures, 300, 1 / 2),
    "drivers": (drivers, 1000, 1 / 2),
    "trend": (trend, 1000, 1 / 2),
    "portfolio": (portfolio, 200, 1 / 3),
    "ratings in groups": (partial(ratings, "60 groups of 5"), 300, 1 / 2),
    "weighted ratings": (partial(ratings, "200 rows, weighted"), 200, 1 / 2),
    "preferences": (preferences, 400, 1 / 2),
    "head to head": (partial(head_to_head, "20 labels"), 300, 1 / 2),
    "head to head in groups": (partial(head_to_head, "20 whole groups of 10"), 300, 1 / 2),
    "against the rest": (against_the_rest, 200, 1 / 2),
    "a rule's threshold": (rule_threshold, 40, 1 / 3),
    "held out": (held_out, 150, 1 / 2),
    "no effect": (no_effect, 200, 1 / 3),
}


def most_misses(studies):
    return studies * (1 - LEVEL) + 3 * np.sqrt(studies * LEVEL * (1 - LEVEL))


@pytest.mark.parametrize("world", INTERVALS)
def test_intervals_cover_and_would_not_if_shrunk(world):
    (study, studies, part), rng = INTERVALS[world], generator(world)
    runs, faults = [study(rng) for _ in range(studies)], {}
    for kind in runs[0]:
        estimates, truth = zip(*(run[kind] for run in runs), strict=True)
        value, low, high = as_arrays(estimates)
        misses, shrunk = (
            np.sum((truth < value + by * (low - value)) | (truth > value + by * (high - value)))
            for by in (1, part)
        )
        defined = np.sum(~np.isnan(value))
        if defined < 0.9 * studies or not misses <= most_misses(defined) < shrunk:
            faults[kind] = f"{misses} of {defined} miss, and {shrunk} would if shrunk"
    assert not faults


# A guarantee's study says whether it made a false claim, when asked for this confidence.


class AsGiven(VerdictObjective):
    """A guarantee must hold whatever the fit, so these studies save its time."""

    def fit(self, runs):
        return runs.scorecard


@cache
def population():
    runs = ic.measure(JUDGE._replace(rows=10_000).sample(generator("population")), CARD)
    return runs, runs.labels.to_numpy(bool)


def certified(certify, limit, card, rng, confidence):
    """All the rows under a scorecard that was certified on 120 of their groups, if one was."""
    runs, _ = population()
    some = runs.take(
        np.isin(runs.group_codes, rng.choice(2000, 120, replace=False))
    ).with_scorecard(card)
    with suppress(ic.NotCertified):
        found, _ = certify(AsGiven.of(some, Plan(confidence=confidence)), limit)
        return Scores(runs.with_scorecard(found.scorecard))


def false_passes(rng, confidence):
    lenient = CARD.replace(threshold=0.45)  # So that the test has to raise it.
    scores = certified(certify_false_passes, 0.1, lenient, rng, confidence)
    return scores is not None and scores.passed[~population()[1]].mean() > 0.1


def review_band(rng, confidence):
    scores = certified(certify_band, Bound(max_error=0.1), CARD, rng, confidence)
    return scores is not None and (scores.passed != population()[1])[~scores.review].mean() > 0.1


def judges_cutoffs(rng):
    frame = JUDGE.sample(rng)
    return cutoffs(frame["judge"], ~frame["label"].to_numpy(), frame["group"].to_numpy())


def precision_floor(rng, confidence, floor=0.8):
    cuts = judges_cutoffs(rng)
    if (cut := cuts.showing(Floors(precision=floor), confidence)) is None:
        return False
    return JUDGE.truth(cuts.levels[cut - 1 : cut + 1].mean())["precision"] < floor


def best_threshold_moves(rng, confidence):
    cuts = judges_cutoffs(rng)
    now = np.searchsorted(cuts.levels, JUDGE.best)
    return cuts.clearly_behind(now, cuts.best(cuts.allowed), confidence)


def places(rng, confidence):
    return league(rng, np.zeros(4)).ahead(confidence).any()


def alarm(rng, confidence):
    return bool(alarm_weeks(rng, np.full(WEEKS, 0.8), 10, 1 - confidence))


def candidate(rng, sizes, margin, confidence):
    votes, answers, groups, _ = replacing.draw(rng, sizes, 1, 3, replacing.CUTS["labels"], 1)
    panel = Panel(votes, groups, Design.of(np.ones(len(groups))), margin, confidence)
    return panel.test(answers, np.ones(len(groups), bool))


@cache
def true_shortfall():
    found = candidate(generator("raters"), np.ones(50_000, int), 0.1, LEVEL)
    return np.mean([each.shortfall for each in found.raters])


def replaces_a_rater(rng, confidence):
    return candidate(
        rng, replacing.DESIGNS["60 groups of 5"][0], true_shortfall(), confidence
    ).passed


GUARANTEES = {
    false_passes: 60,
    review_band: 30,
    precision_floor: 100,
    best_threshold_moves: 300,
    places: 200,
    alarm: 80,
    replaces_a_rater: 200,
}


@pytest.mark.parametrize("study", GUARANTEES)
def test_guarantees_hold_and_would_not_at_even_odds(study):
    studies, rng = GUARANTEES[study], generator(study.__name__)
    assert sum(study(rng, LEVEL) for _ in range(studies)) <= most_misses(studies)
    so_far = accumulate((study(rng, 0.5) for _ in range(studies)), initial=0)
    assert any(misses > most_misses(studies) for misses in so_far)


def test_the_alarm_catches_a_drop_within_two_weeks():
    rng, weeks = generator("drop"), np.arange(WEEKS)
    alarms = {at: alarm_weeks(rng, 0.8 - DROP * (weeks >= at)) for at in weeks[1:-1]}
    assert np.mean([at in found or at + 1 in found for at, found in alarms.items()]) >= 0.9
