"""Where the verdict goes wrong, and the rules that would help."""

from collections import Counter

import pandas as pd

from iris_calib._utils.display import Heading, Part, counted, excerpt, listed
from iris_calib.error_analysis.crossfit import may_retune
from iris_calib.error_analysis.offers import NEEDS_TUNING, Offer
from iris_calib.error_analysis.result import Errors, criteria_decide
from iris_calib.error_analysis.slices import Slice
from iris_calib.summaries.by_criterion import criteria_table, with_overall
from iris_calib.summaries.measurements import describe_unrun
from iris_calib.summaries.sample import describe_basis
from iris_calib.summaries.tables import names_by_note, tabulated, titled
from iris_calib.tuning.required import required_notes

# Fewer errors with several raters than this don't show whether most are disputed.
FEWEST_SHARED = 10
# A slice is wrong both ways if this share of its errors, or more, is of the rarer kind.
BOTH_WAYS = 0.25
EFFECTS = {"veto": "fails", "penalty": "lowers the score of", "bonus": "raises the score of"}
FIRST_ERRORS, LONGEST_REMARK = 10, 300
SEARCH_FIRST = "search with the scorecard from before tuning, add the rule, and then tune"


def errors_parts(errors: Errors) -> list[Part]:
    about = describe_basis(errors.sample)
    return [*found_parts(errors, phrases=True), *_disagreement_parts(errors), about]


def _disagreement_parts(errors: Errors) -> list[Part]:
    if not len(table := explained_errors(errors)):
        return []
    more = f"These are {len(table)} of the result's {len(errors.disagreements):,} `disagreements`."
    return [Heading("Disagreements"), table, more]


def explained_errors(errors: Errors) -> pd.DataFrame:
    """The first few disagreements that have a reason or a note."""
    table = errors.disagreements
    table = table[table.filter(regex=r"\.reason$|^notes$").notna().any(axis=1)]
    if "criterion" in table:  # Each takes its turn.
        table = table.iloc[
            table.groupby("criterion", dropna=False).cumcount().argsort(kind="stable")
        ]
    table = table.head(FIRST_ERRORS).dropna(axis=1, how="all").fillna("")
    return table.map(excerpt, length=LONGEST_REMARK)


def found_parts(errors: Errors, *, phrases: bool) -> list[Part]:
    """What was found. Without `phrases`, nothing quotes the rows or the raters' notes."""
    if not errors.criteria:
        return [finding(errors), *_detail_parts(errors, phrases), *notes(errors)]
    parts = [finding(errors), *criteria_table(errors)]
    for name, own in with_overall(errors).items():
        # The heading names the criterion, and each table's columns say what it holds.
        details = [part for part in _detail_parts(own, phrases) if not isinstance(part, Heading)]
        parts += titled(f"Errors: {name}", details)
    return [*parts, *notes(errors)]


def _detail_parts(errors: Errors, phrases: bool) -> list[Part]:
    rows = f"{errors.sample.runs.noun}s"
    slices = [
        {"slice": _name_of(one, phrases)}
        | {rows: one.rows, "wrong": one.error_rate, "elsewhere": one.elsewhere.point}
        | {"of all errors": f"{one.share_of_errors:.0%}"}
        | {"false passes": one.false_passes, "false fails": one.false_fails}
        | {"much the same as": listed(one.alike, 2)}
        for one in errors.slices
    ]
    offers = [
        {"rule": _name_of(one, phrases), "as a": one.effect}
        | {"marks": one.marks, rows: one.rows, "wrong": one.error_rate}
        | {"of all errors": f"{one.share_of_errors:.0%}", gain_name(errors): one.gain}
        | {"clearly helps": one.advice}
        for one in errors.offers
    ]
    return [
        *titled("Slices", tabulated(slices)),
        *titled("Rules to add", tabulated(offers)),
        *filter(None, [describe_adding(errors, phrases), describe_no_rule(errors, phrases)]),
    ]


def gain_name(errors: Errors) -> str:
    """A gain on verdicts that are themselves optimistic isn't held out."""
    return "gain" if errors.optimistic else "held-out gain"


def describe_offer(offer: Offer, noun: str, phrases: bool = True) -> str:
    """What its rule does, such as "fails every row whose topic is billing"."""
    if offer.effect == "score":
        return f"counts {offer.column} ({offer.marks})"
    phrase = f"“{offer.phrase}”" if phrases else "a phrase"
    which = f"holds {phrase}" if offer.phrase else f"is {offer.value}"
    return f"{EFFECTS[offer.effect]} every {noun} whose {offer.column} {which}"


def describe_adding(errors: Errors, phrases: bool = True) -> str:
    """What the added rules do to the scorecard and to the verdicts."""
    if not errors.extended:
        return ""
    runs, card, said = errors.sample.runs, errors.extended.card, []
    start = runs.scorecard
    for offer in (offer for offer in errors.offers if offer.added):
        weight = card.dimensions.get(offer.rule, card.rules[offer.rule].weight)
        how = "whatever its score" if offer.effect == "veto" else f"with a weight of {weight:g}"
        said.append(
            f"The new rule “{offer.rule}” {describe_offer(offer, runs.noun, phrases)}, {how}."
        )
    same_rules = all(card.rules[name] == rule for name, rule in start.acting.items())
    if not same_rules or not start.dimensions.items() <= card.dimensions.items():
        said.append("The other rules are tuned again, which is part of the gain.")
    if card.threshold != start.threshold:
        said.append(f"The verdict threshold goes from {start.threshold:g} to {card.threshold:g}.")
    fails, passes = (int((errors.changes == now).sum()) for now in (False, True))
    return (
        f"{' '.join(said)} Of the {counted(len(runs), runs.noun)}, {fails:,} will turn from pass "
        f"to fail, and {passes:,} from fail to pass."
    )


def describe_no_rule(errors: Errors, phrases: bool = True) -> str:
    """Why nothing is added for the first finding, and what to do next."""
    found: list[Offer | Slice] = [*errors.offers, *errors.slices]
    if errors.added or not found:
        return ""
    first = found[0]
    why = (
        _why_not_added(errors, first) if isinstance(first, Offer) else _why_no_offer(errors, first)
    )
    return f"No rule is added for {_name_of(first, phrases)}. {why}"


def _why_not_added(errors: Errors, offer: Offer) -> str:
    card, rows = errors.sample.runs.scorecard, f"{errors.sample.runs.noun}s"
    if offer.gain.reason == NEEDS_TUNING:
        return f"It needs a weight, and {NEEDS_TUNING}. Next, {SEARCH_FIRST}."
    if (offer.gain.value or 0) <= 0:
        why = f"It would spoil as many verdicts as it mends. Next, {_read(rows)}"
    elif offer.gain.above(0):
        why = f"It isn't found again when some of the labels are left out. Next, {_label(rows)}"
    else:
        why = f"Its gain of {offer.gain} may be chance. Next, {_label(rows)}"
    if card.tuned.groups and not may_retune(card):
        why += f" The tuned settings may be making up for it, so you could also {SEARCH_FIRST}."
    return why


def _why_no_offer(errors: Errors, one: Slice) -> str:
    rows = f"{errors.sample.runs.noun}s"
    if min(one.false_passes, one.false_fails) >= BOTH_WAYS * (one.false_passes + one.false_fails):
        return (
            f"The verdict is wrong both ways there ({one.false_passes:,} false passes and "
            f"{one.false_fails:,} false fails), and a rule can push it only one way. Next, "
            f"{_read(rows)}"
        )
    if criteria_decide(errors.sample):
        return "A rule belongs to the criterion that it mends, so see what was found for each."
    if one.column in errors.hindsight:
        return f"New {rows} won't have that column before they are labelled. Next, {_read(rows)}"
    if one.column not in errors.searched:
        return f"Rules are made only of phrases and unused columns. Next, {_read(rows)}"
    return f"Its labels don't clearly differ from others' at the same score. Next, {_label(rows)}"


def _read(rows: str) -> str:
    return f"read its wrong {rows} to see what the scores miss, and mend the judge or add a rule."


def _label(rows: str) -> str:
    return f"label more {rows} at random and search again."


def _name_of(one: Offer | Slice, phrases: bool) -> str:
    quotes = one.quotes if isinstance(one, Slice) else one.phrase
    return f"a phrase in {one.column}" if quotes and not phrases else one.name


def finding(errors: Errors) -> str:
    judged, disputed, noun = errors.judged, errors.disputed, errors.sample.runs.noun
    rows = counted(len(judged.runs), f"held-out {noun}" if judged.is_held_out else noun)
    if errors.criteria:
        return _finding_by_criterion(errors)
    said = [f"The verdict is wrong on {judged.wrong.sum():,} of {rows}: {errors.error_rate}."]
    if errors.optimistic:
        said.append(
            "That is optimistic, since the scorecard was tuned on them. For held-out verdicts, "
            f"tune again or label {noun}s of other groups."
        )
    if disputed.n >= FEWEST_SHARED and (disputed.value or 0) > 0.5:
        said.append(
            f"The errors are mostly {noun}s that the raters dispute: {disputed.point} of the "
            f"{disputed.n:,} with several raters. Settle those before adding rules."
        )
    found = {
        "slice": len(errors.slices),
        "phrase": len(errors.phrases),
        "unused column": len(errors.columns),
    }
    if counts := [counted(number, kind) for kind, number in found.items() if number]:
        said.append(f"The search found {', '.join(counts)}.")
    else:
        said.append("Nothing stands out from chance.")
    added = counted(len(errors.added), "rule")
    if errors.extended and errors.optimistic:
        said.append(f"Adding {added} gains {errors.gain} on {noun}s that didn't suggest them.")
    elif new := errors.extended:
        goal = new.fitting.goal
        before, after = goal.headline, goal.attained(new.verdicts, judged.judged, judged.level)
        said.append(
            f"Adding {added} takes {goal.name} from {before.point} "
            f"to {after.point} on held-out {noun}s, a gain of {errors.gain}."
        )
    elif counts:
        said.append("No rule clearly helps.")
    return " ".join(said)


def _finding_by_criterion(errors: Errors) -> str:
    each, said = {"the overall verdict": errors, **errors.criteria}, []
    if errors.error_rate.n:
        rows = counted(errors.error_rate.n, errors.sample.runs.noun)
        said.append(f"The overall verdict is wrong on {errors.error_rate} of {rows}.")
    helped = [name for name, own in each.items() if own.added]
    others = [name for name, own in each.items() if not own.added and (own.slices or own.offers)]
    if helped:
        said.append(f"New rules clearly help {listed(helped, 12)}.")
    if others:
        said.append(f"Errors stand out with no rule to mend them: {listed(others, 12)}.")
    if not helped and not others:
        said.append("Nothing stands out from chance.")
    if unlabelled := [name for name in errors.sample.criteria if name not in errors.criteria]:
        said.append(f"Without labels, these criteria weren't searched: {listed(unlabelled)}.")
    return " ".join(said)


def notes(errors: Errors) -> list[str]:
    each, counts = with_overall(errors), Counter[str]()
    for own in each.values():
        counts.update(own.tried)
    tried = ", ".join(counted(n, kind.removesuffix("s")) for kind, n in counts.items())
    said = [
        f"The search tried {tried}, and allows for trying so many. Where there is nothing to find, "
        f"it reports something at most {(1 - errors.sample.confidence) * 100:g}% of the time."
    ]
    caveats = ((name, note) for name, own in each.items() for note in _caveats(own))
    for note, names in names_by_note(caveats).items():
        said.append(note if len(names) == len(each) else f"On {listed(names)}: {note}")
    return said


def _caveats(errors: Errors) -> list[str]:
    sample, runs, said = errors.sample, errors.sample.runs, []
    if lacking := int(sample.labelled.sum()) - len(errors.judged.runs):
        rows = counted(lacking, f"labelled {runs.noun}")
        said.append(f"It leaves out {rows} with no held-out verdict.")
    if (new := errors.extended) and new.withheld:
        said.append(
            f"In {len({fold for _, fold in new.withheld})} of the {len(new.fold_cards)} folds, an "
            "added rule is left out of the held-out verdicts, since the other folds alone don't "
            "show that it helps. So the gain may be understated. More labels would settle it."
        )
    if new and any(new.card.rules[name].required is False for name in errors.added):
        said += required_notes(new.card, new.fitting.runs)
    if new:
        said += describe_unrun(errors.judged.runs, errors.own_scorecard)
    if errors.hindsight:
        said.append(
            "These columns are never offered as rules, since they restate the label or were "
            f"written with it: {listed(errors.hindsight, 8)}."
        )
    if runs.source.texts_dropped:
        said.append("Saved measurements hold no texts. For phrases, give the original data.")
    if errors.added and (runs.scorecard.tuned.max_false_pass or runs.scorecard.certificate):
        said.append("Adding rules voids the scorecard's guarantee: tune again afterwards.")
    return said
