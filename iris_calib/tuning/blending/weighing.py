"""Adding the rule `learned` to a scorecard whose other rules were tuned without it.

Tuned together, the words would take all the weight, and nothing would be left for texts that are
new to them. So the other rules keep their settings, and the learned rule's ramp gives the
threshold's own score to a value that says nothing. Such a row gets the other rules' verdict.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from iris_calib._utils.threads import one_thread
from iris_calib.rules.learned.rule import LEARNED
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.rounding import Range, rounded
from iris_calib.tuning.blending.evidence import Evidence
from iris_calib.tuning.blending.unseen_agents import unseen_agent_values
from iris_calib.tuning.limits import Limits
from iris_calib.tuning.plan import Plan
from iris_calib.tuning.required import required_where_deciding
from iris_calib.validation.comparisons import rivals, sampling_weights
from iris_calib.validation.training_rows import labelled, rated_or_labelled

# Why it isn't kept, once it has been tried.
Dropped = Literal["no clear gain", "unseen agents", "limits"]
# Nearer to 0 or 1, a threshold leaves the rule's score no room on one side.
THRESHOLDS = (0.1, 0.9)
SURE = 5  # log-odds, beyond which the ramp is flat
MOST_WEIGHT = 50  # times that of the other rules together
ROUNDING = 0.02


def fit_with_learned(
    fit: Callable[[Measurements, Plan], Scorecard], runs: Measurements, plan: Plan
) -> Scorecard:
    """What `fit` gives without the rule, and then the rule on top of that if it clearly helps."""
    if not plan.learn:
        return fit(runs, plan)
    limits = Limits(plan, runs.scorecard)
    others = runs.with_scorecard(uncounted(runs.scorecard))
    held_back = replace(plan, lock=[*limits.locked, LEARNED])
    card = fit(others, held_back)
    evidence = assess(runs, card, plan)
    if isinstance(evidence, Evidence) and len(card.counted) >= limits.max_rules:
        card = fit(others, replace(held_back, max_rules=limits.max_rules - 1))
        evidence = assess(runs, card, plan)
    if not isinstance(evidence, Evidence):
        return card
    return required_where_deciding(_weighed(runs, card, evidence, plan), plan.required)


def uncounted(card: Scorecard) -> Scorecard:
    """The scorecard in which the rule has no say."""
    rule = card.rules[LEARNED]
    dimensions = card.dimensions and {**card.dimensions, rule.dimension: 0}
    return card.replace(rules=card.rules | {LEARNED: rule.replace(weight=0)}, dimensions=dimensions)


def room(limits: Limits) -> Range | None:
    """The lowest and highest weight that the rule may get, unless the limits keep it out."""
    card = limits.card
    low, high = limits.weight(LEARNED)
    if high and card.dimensions:
        low, high = limits.dimension(card.rules[LEARNED].dimension)
    is_full = len({*limits.must_count, LEARNED}) > limits.max_rules or limits.max_rules == 1
    return (low, high) if high and not is_full and 0 < _threshold(card, limits) < 1 else None


@one_thread()
def assess(runs: Measurements, card: Scorecard, plan: Plan) -> Evidence | Dropped:
    """What to weigh the rule by, or why it isn't kept. `card` was tuned to `runs` without it."""
    limits = Limits(plan, runs.scorecard)
    if not room(limits):
        return "limits"
    assert plan.fitter
    by_label = plan.goal not in ("ranking", "preference")
    if plan.pairs is None:
        runs = labelled(runs) if by_label else rated_or_labelled(runs)
    targets = plan.fitter.targets(runs)
    scores, values = Scores(runs.with_scorecard(card)), _contrasts(runs.arrays[LEARNED], runs, plan)
    weights = plan.sample_weights(runs) if by_label else sampling_weights(runs)
    margins = _contrasts(scores.passes_up_to - _threshold(card, limits), runs, plan)
    rows = np.isfinite(margins + values + targets) & ~scores.blocked
    if len(set(targets[rows])) < 2:
        return "no clear gain"
    groups = pd.factorize(runs.groups[rows])[0]
    evidence = Evidence(margins[rows], values[rows], targets[rows], weights[rows], groups)
    if not evidence.is_clear(plan.confidence):
        return "no clear gain"
    if (unseen := unseen_agent_values(runs, runs, plan)) is None:
        return evidence
    # The next agent may be one of these or a new one, so both cases get an equal say.
    evidence = evidence.pooled_with(_contrasts(unseen, runs, plan)[rows])
    return evidence if evidence.is_worthwhile else "unseen agents"


def _contrasts(values: np.ndarray, runs: Measurements, plan: Plan) -> np.ndarray:
    """What people's judgements are regressed on: for pairs, the lead over the other output."""
    return values if plan.pairs is None else values - values[rivals(runs)]


def _threshold(card: Scorecard, limits: Limits) -> float:
    return float(np.clip(np.clip(card.threshold, *THRESHOLDS), *limits.threshold))


def _weighed(runs: Measurements, card: Scorecard, evidence: Evidence, plan: Plan) -> Scorecard:
    """The scorecard whose score is above its threshold where the blend's log-odds are above 0."""
    limits = Limits(plan, runs.scorecard)
    threshold, blend = _threshold(card, limits), evidence.blend
    values = evidence.values if plan.pairs is None else runs.arrays[LEARNED]
    neutral = -blend.offset / blend.learned
    reach = np.abs(np.nanquantile(values, [0.01, 0.99]) - neutral).clip(
        1 / blend.learned, SURE / blend.learned
    )
    width = max(reach / [threshold, 1 - threshold])
    ends = neutral + width * np.array([-threshold, 1 - threshold])
    ramp = [rounded(end, min(reach) * ROUNDING) for end in ends]

    times = blend.learned * width / max(blend.others, blend.learned * width / MOST_WEIGHT)
    weight = times * _total_weight(runs, card)
    weight = rounded(weight, weight * ROUNDING, room(limits) or (0, 0))
    rule, dimensions = card.rules[LEARNED], dict(card.dimensions)
    if dimensions:
        dimensions[rule.dimension], weight = weight, 1
    rule = rule.replace(weight=weight, ramp=ramp, direction="higher")
    rules = card.rules | {LEARNED: rule}
    return card.replace(rules=rules, dimensions=dimensions, threshold=threshold)


def _total_weight(runs: Measurements, card: Scorecard) -> float:
    """What a row's weighted mean is divided by, on average."""
    if card.dimensions:
        scores = Scores(runs.with_scorecard(card)).dimensions.items()
        return sum(card.dimensions.get(name, 0) * np.isfinite(each).mean() for name, each in scores)
    return sum(card.rules[n].weight * np.isfinite(runs.arrays[n]).mean() for n in card.counted)
