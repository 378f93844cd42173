"""Where a new criterion starts, and which criteria a new score joins."""

from collections.abc import Collection, Iterable, Sequence

from iris_calib.data.roles import criteria_named_in, key
from iris_calib.scorecard.criteria import Criterion, fitted_for
from iris_calib.scorecard.fitted_values import MEASURING, aligned_judges, rule_key
from iris_calib.scorecard.rule import Rule
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.tuned import Tuned

# The part of a tuning's record that says which rows it saw.
SEEN = ("groups", "rows", "lookalikes", "known_by", "grouped_by", "rated", "start", "shaped")


def with_new_criteria(card: Scorecard, names: Collection[str]) -> Scorecard:
    """With a criterion for each name that has none. They are advisory until they are tuned.

    Each starts from the rules that are named for it, the rules in its dimension, and any of the
    user's own that have no place. With none of those, it starts from every counted rule.
    """
    if not (new := [name for name in names if name not in card.criteria]):
        return card
    unplaced = [name for name in card.own_rules if card.rules[name].dimension == "other"]
    rules, joins = _placed(card, unplaced, [*card.criteria, *new])
    if not card.dimensions:  # "Safety" is the dimension "safety".
        spelt = {key(name): name for name in new}
        for name, rule in rules.items():
            if rule.dimension not in (*new, *card.criteria) and key(rule.dimension) in spelt:
                rules[name] = rule.replace(dimension=spelt[key(rule.dimension)])
    usable = [name for name, rule in rules.items() if not fitted_for(name, rule)]
    counted = card.counted or [name for name in usable if rules[name].definition.weight]

    # It starts from settings that the scorecard's labels shaped, so those rows aren't new to it.
    judges = {rule_key(card, name, MEASURING) for name in aligned_judges(card)}
    grades = {judge: own for judge, own in card.tuned.held_out_values.items() if judge in judges}
    seen = Tuned(**{key: getattr(card.tuned, key) for key in SEEN}, held_out_values=grades)
    criteria = dict(card.criteria)
    for criterion in new:
        members = [name for name in unplaced if criterion in joins[name]]
        members += [name for name in counted if rules[name].dimension == criterion]
        listed = {name: {"weight": rules[name].weight or 1} for name in members or counted}
        settings = {"threshold": card.threshold} if card.threshold else {}
        criteria[criterion] = Criterion(**settings, advisory=True, rules=listed, tuned=seen)
    return card.replace(rules=rules, criteria=criteria).with_records_of(card)


def with_joined_scores(card: Scorecard, old: Scorecard) -> Scorecard:
    """The scorecard, once the rules that `old` lacks have joined their criteria at weight 1."""
    added = [name for name in card.rules if name not in old.rules]
    rules, joins = _placed(card, added, card.criteria)
    if not old.counted:  # The score stays the mean of the criteria's.
        rules |= {name: rules[name].replace(weight=0) for name in added}
    criteria = {}
    for criterion, own in card.criteria.items():
        members = {name: {"weight": 1} for name in added if criterion in joins[name]}
        criteria[criterion] = Criterion(**dict(own) | {"rules": own.rules | members})
    return card.replace(rules=rules, criteria=criteria)


def with_placed(card: Scorecard, name: str, criteria: Sequence[str]) -> Scorecard:
    """With a rule that serves just these criteria. One left with none starts from the built-in."""
    rule, weights = card.rules[name], dict(card.dimensions)
    if weights and rule.dimension in weights:
        weights.setdefault(criteria[0], weights[rule.dimension])
    rules = card.rules | {name: rule.replace(dimension=criteria[0])}
    weights = {n: w for n, w in weights.items() if any(r.dimension == n for r in rules.values())}
    built_in = {n: {"weight": r.weight or 1} for n, r in rules.items() if r.definition.weight}
    changed = {}
    for criterion, own in card.criteria.items():
        listed = {other: settings for other, settings in own.rules.items() if other != name}
        if criterion in criteria:
            listed[name] = own.rules.get(name) or {"weight": rule.weight or 1}
        elif not set(card.criterion(criterion).counted) - {name}:
            listed |= {n: each for n, each in built_in.items() if not rules[n].column}
        changed[criterion] = Criterion(**dict(own) | {"rules": listed})
    return card.replace(rules=rules, criteria=changed, dimensions=weights)


def _placed(
    card: Scorecard, names: Iterable[str], criteria: Collection[str]
) -> tuple[dict[str, Rule], dict[str, list[str]]]:
    """All the rules, with these in the dimensions that they are named for, and what each joins."""
    rules, joins = dict(card.rules), {}
    for name in names:
        found = criteria_named_in(name, criteria)
        joins[name] = found or list(criteria)
        if found and not card.dimensions:  # There, a new dimension would change the score.
            rules[name] = rules[name].replace(dimension=found[0])
    return rules, joins
