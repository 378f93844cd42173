"""Which rules a row can't do without. No label has a say in it."""

from collections.abc import Collection

from iris_calib._utils.display import listed
from iris_calib.scorecard.gaps import lacks
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.tuning.limits import OF_A_RULE, Limits, Plan

# A rule that is missing more often than this skips in the normal course of things.
MOST_MISSING = 0.01


def complete_rules(runs: Measurements, plan: Plan) -> frozenset[str]:
    """The rules that ran on nearly all rows, and that the user has neither decided nor locked."""
    locked = Limits(plan, runs.scorecard).locked
    return frozenset(
        name
        for name, rule in runs.scorecard.rules.items()
        if rule.required is None
        # A blank in a critical column leaves the row undecided as it is.
        and not (rule.critical and rule.column)
        and not all(f"{name}.{setting}" in locked for setting in OF_A_RULE)
        # A row is deferred just because the others can't decide it.
        and (name == plan.defer or lacks(runs, name).mean() <= MOST_MISSING)
    )


def with_required(card: Scorecard, complete: Collection[str]) -> Scorecard:
    rules = {n: card.rules[n].replace(required=True) for n in card.counted if n in complete}
    return card.replace(rules=card.rules | rules) if rules else card


def required_notes(card: Scorecard, runs: Measurements) -> list[str]:
    required = [name for name in card.counted if card.rules[name].required]
    notes, deferred = [], card.cascade.rule if card.cascade else None
    if required:
        notes.append(
            f"Required, so that a row without a value is undecided if that value could decide: "
            f"{listed(required, 8)}."
        )
    shares = {name: lacks(runs, name).mean() for name in required if name != deferred}
    if often := [f"{n} ({share:.0%})" for n, share in shares.items() if share > MOST_MISSING]:
        notes.append(
            f"Required from the start, though rows here lack them: {listed(often)}. To let one "
            "skip, set `required = false` on it and tune again."
        )
    undecided = (name for name in card.counted if card.rules[name].required is None)
    heaviest = sorted(undecided, key=lambda name: -card.rules[name].weight)
    shares = {name: lacks(runs, name).mean() for name in heaviest}
    optional = [f"{n} ({share:.1%})" for n, share in shares.items() if MOST_MISSING < share < 1]
    if optional:
        notes.append(
            f"Not required, since too many rows lack them: {listed(optional)}. "
            "Such a row is judged by the other rules. To prevent that, set `required = true` on "
            "the rule and tune again."
        )
    return notes
