"""Whether tuning may try the rule `learned`, and what that rule would read."""

from dataclasses import replace
from typing import Literal

import numpy as np

from iris_calib.rules.batch import Batch, missing
from iris_calib.rules.kind import FITTED
from iris_calib.rules.learned.features import READABLE
from iris_calib.rules.learned.rule import LEARNED, MOST_BLANK
from iris_calib.rules.local.models import ENCODER
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.rule import Rule
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.running import run_new_rules
from iris_calib.tuning.blending.weighing import room
from iris_calib.tuning.limits import OF_A_RULE, Limits
from iris_calib.tuning.objectives.objective import Objective
from iris_calib.tuning.plan import Plan
from iris_calib.validation.fitted_rules import is_frozen

# Why it isn't tried. "pinned": the scorecard has it, and it is tuned like any other rule.
Untried = Literal["off", "no texts", "too few labels", "limits", "name taken", "pinned"]
# Production would have to supply a context or reference, and on the public sets the built-in rules
# already get all there is from those. So they are read only if the scorecard's rule says so.
USUALLY_READ = ("input", "tool_calls")
FEWEST_ROWS = 40
FEWEST_GROUPS = 6  # with good rows, and with bad ones


def offered(objective: Objective, learn: bool) -> tuple[Objective, Untried | None]:
    """The objective with `learned` as a candidate, or else the reason why it isn't one."""
    runs, plan, card = objective.runs, objective.plan, objective.runs.scorecard
    old = card.rules.get(LEARNED)
    if old and old.kind != LEARNED:
        return objective, "name taken"
    if old and _is_pinned(card, plan):
        return objective, "pinned"
    if not learn:
        return withdrawn(objective), "off"
    if old and is_frozen(runs, LEARNED):
        return replace(objective, plan=replace(plan, learn=True)), None
    if runs.source.texts_dropped or (runs.of_sessions and not runs.steps):
        return objective, "no texts"

    rule = old or Rule(kind=LEARNED, weight=0, level="session" if card.rolls_up else None)
    readable = [name for name in READABLE if name in (*USUALLY_READ, *rule.reads)]
    texts = objective.fitter.batch(rule.replace(options={"reads": readable}))
    has_output = ~missing(texts, "output")[objective.fitter.positions(runs)]
    if not has_output.any() or "output" in card.data.without:
        return withdrawn(objective), "no texts"
    if not _has_enough(runs, objective.targets(runs, np.flatnonzero(has_output)), has_output):
        return withdrawn(objective), "too few labels"

    reads = [name for name in readable if name not in card.data.without and _has(texts, name)]
    dimensions = card.dimensions and {rule.dimension: 0.0, **card.dimensions}
    encoder = rule.options.get("encoder", ENCODER) if plan.allowed.local_models else None
    options = rule.options | {"reads": reads, "encoder": encoder}
    if encoder or "encoder" in rule.options:  # The old fit may be for other embeddings.
        options[FITTED] = None
    rules = card.rules | {LEARNED: rule.replace(options=options)}
    candidate = card.replace(rules=rules, dimensions=dimensions)
    if plan.only or plan.max_rules == 1 or not room(Limits(plan, candidate)):
        return withdrawn(objective), "limits"
    required = np.mean(~has_output & ~Scores(runs).vetoed) <= MOST_BLANK
    decided = {} if rule.required is not None else {LEARNED: bool(required)}
    plan = replace(plan, learn=True, required={**plan.required, **decided})
    return _under(replace(objective, plan=plan), candidate), None


def withdrawn(objective: Objective) -> Objective:
    """The objective whose scorecard doesn't have the rule."""
    card = without_learned(objective.runs.scorecard)
    return _under(replace(objective, plan=replace(objective.plan, learn=False)), card)


def without_learned(card: Scorecard) -> Scorecard:
    if LEARNED not in card.rules:
        return card
    rules = {n: rule for n, rule in card.rules.items() if n != LEARNED and not rule.only_watches}
    used = {"other", *(rule.dimension for rule in rules.values())}
    dimensions = {name: weight for name, weight in card.dimensions.items() if name in used}
    return card.replace(rules=rules, dimensions=dimensions)


def _under(objective: Objective, card: Scorecard) -> Objective:
    """The objective under a scorecard that may have gained or lost the rule."""
    plan = objective.plan
    if card is objective.runs.scorecard:
        return objective
    refit = [name for name in plan.refit if name != LEARNED]
    if LEARNED in card.rules:
        refit.append(LEARNED)
    required = {name: setting for name, setting in plan.required.items() if name in card.rules}
    all_rows = run_new_rules(objective.all_rows, card, plan.allowed)
    return objective.of(all_rows, replace(plan, refit=refit, required=required))


def _is_pinned(card: Scorecard, plan: Plan) -> bool:
    """Whether the user has given the scorecard's own rule a part that tuning must respect."""
    limits, rule = Limits(plan, card), card.rules[LEARNED]
    settings = {f"{LEARNED}.{setting}" for setting in OF_A_RULE if setting != "threshold"}
    peers = [name for name, other in card.rules.items() if other.dimension == rule.dimension]
    return bool(
        {*settings, f"dimension.{rule.dimension}"} & {*limits.locked, *limits.bounds}
        or rule.critical
        or plan.defer == LEARNED
        or plan.max_rules == 1
        or card.counted == [LEARNED]
        or not any(limits.weight(name)[1] for name in card.rules if name != LEARNED)
        or (card.dimensions and any(card.rules[name].weight for name in {*peers} - {LEARNED}))
    )


def _has_enough(runs: Measurements, targets: np.ndarray, rows: np.ndarray) -> bool:
    groups = runs.groups[rows]
    fewest = min(groups[targets > 0.5].nunique(), groups[targets < 0.5].nunique())
    return np.isfinite(targets).sum() >= FEWEST_ROWS and fewest >= FEWEST_GROUPS


def _has(texts: Batch, column: str) -> bool:
    """Whether nearly every output comes with this column. Blank calls may only mean none."""
    blank = missing(texts, column)[~missing(texts, "output")].mean()
    return bool(blank < 1 if column == "tool_calls" else blank <= MOST_BLANK)
