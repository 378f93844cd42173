"""Which rules a row can't do without, and which are optional. No label has a say in it."""

from collections.abc import Mapping

from iris_calib._utils.display import listed
from iris_calib.data.parsing.score_cells import NOT_A_NUMBER, OUT_OF_RANGE
from iris_calib.rules.kind import NOT_FITTED
from iris_calib.scorecard.gaps import MOST_MISSING, failures, lacks, shows_every_call
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.tuning.limits import OF_A_RULE, Limits
from iris_calib.tuning.plan import Plan

# In a plain table, a blank cell of calls may only mean that the agent made none.
MOST_WITHOUT_CALLS = 0.01


def requirements(runs: Measurements, plan: Plan) -> dict[str, bool]:
    """The `required` that these rows suggest for rules that the user hasn't decided or locked."""
    card, found = runs.scorecard, {}
    locked = Limits(plan, card).locked
    for name, rule in card.rules.items():
        if rule.required is not None or all(f"{name}.{each}" in locked for each in OF_A_RULE):
            continue
        if rule.critical and rule.column:  # A blank there leaves the row undecided as it is.
            continue
        # A row is deferred just because the others can't decide it.
        deferred = name == plan.defer or card.defers(name)
        if shows_every_call(runs, name) and not deferred:
            continue
        most = MOST_WITHOUT_CALLS if "tool_calls" in rule.definition.inputs else MOST_MISSING
        # A rule that waits to be fitted will have a value wherever it has its inputs.
        ready = ~runs.skipped_for(name, [NOT_FITTED]) if rule.definition.fit else True
        if deferred or (lacks(runs, name) & ready).mean() <= most:
            found[name] = True
        elif not rule.critical:
            # Whoever takes "error" as missing hasn't said that such a row may pass without it.
            strays = runs.skipped_for(name, [NOT_A_NUMBER, OUT_OF_RANGE])
            if (failures(runs, name) & ready & ~strays).mean() > MOST_MISSING:
                found[name] = False
    return found


def with_required(card: Scorecard, required: Mapping[str, bool | None]) -> Scorecard:
    rules = {
        name: card.rules[name].replace(required=setting)
        for name, setting in required.items()
        if card.rules[name].required != setting
    }
    return card.replace(rules=card.rules | rules) if rules else card


def required_where_deciding(card: Scorecard, required: Mapping[str, bool]) -> Scorecard:
    """Set `required` on the rules that count. For others it is decided once they do."""
    deciding = set(card.deciding)
    return with_required(card, {n: r if n in deciding else None for n, r in required.items()})


def settle_required(runs: Measurements) -> Scorecard:
    """The scorecard of `runs` with `required` set as tuning would set it on these rows."""
    return required_where_deciding(runs.scorecard, requirements(runs, Plan()))


def required_notes(card: Scorecard, runs: Measurements) -> list[str]:
    """Which of the rules that are blank on some of these rows are optional, and which required."""
    shares = {name: lacks(runs, name).mean() for name in card.deciding if not card.defers(name)}

    def blank(required: bool) -> str:
        names = [n for n, share in shares.items() if share and card.rules[n].required is required]
        return listed([f"{name} ({shares[name]:.1%} blank)" for name in names], 8)

    notes = []
    if optional := blank(False):
        notes.append(
            f"These rules are optional: {optional}. A {runs.noun} that lacks one is judged by the "
            "other rules. To prevent that, write required = true under the rule in the scorecard's "
            "file."
        )
    if required := blank(True):
        notes.append(
            f"These rules are required: {required}. A {runs.noun} that lacks one is undecided if "
            "that value could decide. To let a rule skip, write required = false under it in the "
            "scorecard's file."
        )
    return notes
