"""Which settings a plan's locks and bounds let tuning move, and how far."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from iris_calib._utils.errors import InputError, nearest
from iris_calib.data.options import as_words
from iris_calib.scorecard.rule import Rule
from iris_calib.scorecard.scorecard import NONE_PASS, Scorecard
from iris_calib.stats.rounding import ANY, Range, rounded
from iris_calib.tuning.plan import Plan

OF_A_RULE = ("weight", "threshold", "ramp", "direction")
WIDEST_MARGIN = 0.99  # A veto leads by 1.


def check_names(plan: Plan, card: Scorecard) -> None:
    """Refuse a lock or a bound that names no setting, of the scorecard or of any criterion."""
    if not card.criteria:
        Limits(plan, card)
        return
    cards = {name: card.criterion(name) for name in card.criteria}
    for pattern in (*as_words(plan.lock), *plan.bounds, *as_words(plan.unlock)):
        alone = Plan(lock=[pattern])
        if not any(
            plan_within(alone, own, name).lock for name, own in [(None, card), *cards.items()]
        ):
            known = [*card.rules, *_settings_of(card)]
            known += [
                f"criteria.{n}.{each}" for n, own in cards.items() for each in _settings_of(own)
            ]
            raise InputError(f"The scorecard has no setting {pattern!r}. {nearest(pattern, known)}")


def plan_within(plan: Plan, card: Scorecard, criterion: str | None = None) -> Plan:
    """The plan with only the locks and bounds that bear on a criterion, or on the overall score.

    A name that starts with "criteria.<name>." is for that criterion alone.
    """
    names = [*card.rules, *_settings_of(card)]

    def known(given: Iterable[str]) -> dict[str, str]:
        patterns = {each: _within(each, criterion) for each in as_words(given)}
        return {
            each: pattern
            for each, pattern in patterns.items()
            if pattern in names or any(fnmatchcase(name, pattern) for name in names)
        }

    bounds = {pattern: plan.bounds[each] for each, pattern in known(plan.bounds).items()}
    lock, unlock = (list(known(given).values()) for given in (plan.lock, plan.unlock))
    return replace(plan, lock=lock, bounds=bounds, unlock=unlock)


def _within(pattern: str, criterion: str | None) -> str:
    if criterion is None:
        return pattern
    whole = f"criteria.{criterion}"
    return "*" if pattern == whole else pattern.removeprefix(f"{whole}.")


def _settings_of(card: Scorecard) -> list[str]:
    return [
        "threshold",
        "tie_margin",
        *(f"dimension.{name}" for name in card.dimensions),
        *(f"{name}.{setting}" for name in card.rules for setting in OF_A_RULE),
    ]


class Limits:
    """A plan's locks and bounds, checked against one scorecard."""

    def __init__(self, plan: Plan, card: Scorecard) -> None:
        self.card = card
        self.settings = _settings_of(card)
        locks = [
            *as_words(plan.lock),
            *(name for name, rule in card.rules.items() if rule.only_watches),
        ]
        self.locked = {setting for pattern in locks for setting in self._named(pattern)}
        if plan.only:
            weights = {s for s in self.settings if s.endswith(".weight")}
            weights |= {f"dimension.{name}" for name in card.dimensions}
            self.locked |= weights if plan.only == "thresholds" else {*self.settings} - weights
        self.bounds: dict[str, Range] = {}
        for pattern, (low, high) in plan.bounds.items():
            if pattern in card.rules or pattern.endswith(".direction"):
                raise InputError(f"Bound a number, such as 'judge.weight', not {pattern!r}.")
            if not low <= high:
                raise InputError(f"The bounds of {pattern} are {low:g} to {high:g}. Swap them.")
            self.bounds |= dict.fromkeys(self._named(pattern), (low, high))
        unlocked = as_words(plan.unlock)
        for name in unlocked:
            if name not in card.rules:
                raise InputError(f"There is no rule {name!r}. {nearest(name, card.rules)}")
        # Only a rule's own name frees its veto, so that a pattern can't do so by accident.
        self.unlocked = {n for n in card.rules if n in unlocked or f"{n}.threshold" in plan.bounds}
        self.max_rules = plan.max_rules or len(card.rules)
        # Locks or bounds keep these rules' weights above 0.
        self.must_count = [name for name in card.rules if self.weight(name)[0] > 0]
        if len(self.must_count) > self.max_rules:
            raise InputError(
                f"Locks and bounds keep {len(self.must_count)} rules counted, so at most "
                f"{self.max_rules} is too few. Free some weights, or allow more rules."
            )
        if not any(self.weight(name)[1] for name in card.rules):
            raise InputError("The bounds hold every weight at 0, so there would be no score.")

    def moved_inside(self) -> Scorecard:
        """The starting scorecard, with its thresholds and ramps brought within their bounds."""
        rules = dict(self.card.rules)
        for name, rule in self.card.rules.items():
            for setting in ("threshold", "ramp"):
                if (allowed := self.bounds.get(f"{name}.{setting}")) and self.may_move(name):
                    inside = np.clip(getattr(rule, setting), *allowed).tolist()
                    rules[name] = rules[name].replace(**{setting: inside})
        return self.card.replace(rules=rules) if self.bounds else self.card

    def with_weights(
        self,
        card: Scorecard,
        weights: Mapping[str, float],
        dimensions: Mapping[str, float],
        fitted: Mapping[str, Rule],
        slack: float,
    ) -> Scorecard:
        """`card` with these weights, rounded by up to a share `slack` and within their bounds.

        A rule that gets a weight also takes its `fitted` settings, if it has any.
        """
        rules = {}
        for name, start in card.rules.items():
            weight = weights.get(name, self.weight(name)[0])
            if weight != start.weight:
                weight = rounded(weight, weight * slack, self.weight(name))
            rule = fitted.get(name, start) if weight else start
            rules[name] = rule if weight == rule.weight else rule.replace(weight=weight)
        shares = {n: rounded(w, w * slack, self.dimension(n)) for n, w in dimensions.items()}
        return card.replace(rules=rules, dimensions=card.dimensions | shares)

    def starting_weights(self, measured: Collection[str]) -> dict[str, float]:
        """The starting weights, brought within the limits: for when the labels say nothing.

        Rules that must count come first, then the `measured` ones, the heaviest first.
        """
        weights = {n: float(np.clip(r.weight, *self.weight(n))) for n, r in self.card.rules.items()}
        ranked = sorted(
            (name for name in weights if self.weight(name)[1]),
            key=lambda name: (name not in self.must_count, name not in measured, -weights[name]),
        )
        weights[ranked[0]] = weights[ranked[0]] or min(1, self.weight(ranked[0])[1])
        return weights | dict.fromkeys(ranked[self.max_rules :], 0)

    @property
    def threshold(self) -> Range:
        return self._range("threshold", self.card.threshold, (0, NONE_PASS))

    @property
    def tie_margin(self) -> Range:
        return self._range("tie_margin", self.card.tie_margin or 0, (0, WIDEST_MARGIN))

    def weight(self, rule: str) -> Range:
        start, dimensions = self.card.rules[rule], self.card.dimensions
        countable = not dimensions or start.dimension in dimensions
        return self._range(f"{rule}.weight", start.weight, (0, np.inf if countable else 0))

    def dimension(self, name: str) -> Range:
        return self._range(f"dimension.{name}", self.card.dimensions[name], (0, np.inf))

    def may_move(self, rule: str) -> bool:
        """Whether the rule's threshold may move. A lock on it or on the ramp holds both."""
        held = {f"{rule}.threshold", f"{rule}.ramp"} & self.locked
        return not held and (rule in self.unlocked or not self.card.rules[rule].critical)

    def may_reshape(self, rule: str) -> bool:
        """Whether the rule's ramp may be fitted."""
        return self.may_move(rule) and not self.card.rules[rule].critical

    def may_reverse(self, rule: str) -> bool:
        own = self.card.rules[rule].kind == "column"
        return own and self.may_reshape(rule) and f"{rule}.direction" not in self.locked

    def _range(self, setting: str, start: float, possible: Range) -> Range:
        if setting in self.locked:
            return start, start
        low, high = self.bounds.get(setting, ANY)
        if high < possible[0] or low > possible[1]:
            raise InputError("{} can only lie from {:g} to {:g}.".format(setting, *possible))
        return max(low, possible[0]), min(high, possible[1])

    def _named(self, pattern: str) -> list[str]:
        if pattern in self.card.rules:
            return [f"{pattern}.{setting}" for setting in OF_A_RULE]
        if pattern in self.settings:
            return [pattern]
        if found := [setting for setting in self.settings if fnmatchcase(setting, pattern)]:
            return found
        known = [*self.card.rules, *self.settings]
        raise InputError(f"The scorecard has no setting {pattern!r}. {nearest(pattern, known)}")
