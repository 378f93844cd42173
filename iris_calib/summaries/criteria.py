"""What `tune` found for several criteria."""

import pandas as pd

from iris_calib._utils.display import Part, listed
from iris_calib._utils.options import option
from iris_calib.summaries import fit as plain
from iris_calib.summaries.by_criterion import driver_parts
from iris_calib.summaries.fit_notes import main_notes
from iris_calib.summaries.learning import learning_lead
from iris_calib.summaries.tables import describe_figures, without_blank_columns
from iris_calib.summaries.tuning import VOIDED_BY, guarantee_statement, review_parts
from iris_calib.tuning.result import CriteriaFit, Fit
from iris_calib.validation.folds import FOLDS

MAIN_RULES = 3


def criteria_fit_parts(fit: CriteriaFit) -> list[Part]:
    parts: list[Part] = [finding(fit), _figure_table(fit), _method(fit), _rule_table(fit)]
    parts += driver_parts(fit.drivers, fit.validation.runs.noun)[1:]
    if fit.guarantee:
        parts.append(guarantee_statement(fit.guarantee))
    if fit.review:
        parts += review_parts(fit.review)
    more = (
        f"For all of one criterion's figures, give {option('--criterion NAME')} to `accuracy`, or "
        "in Python print `fit.criteria[NAME]`."
    )
    return [*parts, *learning_lead(fit.learning), *_guarantees(fit), *notes(fit), more]


def finding(fit: CriteriaFit) -> str:
    noun, said = fit.validation.runs.noun, [f"Tuned {_criteria(len(fit.criteria))}."]
    if weak := [name for name, own in fit.criteria.items() if not _beats_one_verdict(own)]:
        said.append(
            f"On {listed(weak, 10)} the verdict is not clearly better than giving every {noun} the "
            f"same one, so don't rely on it there without more labels or better rules."
        )
    return " ".join([*said, _how_rows_pass(fit), _overall_figure(fit)])


def _criteria(number: int) -> str:
    return f"{number or 'no'} {'criteria' if number > 1 else 'criterion'}"


def _beats_one_verdict(fit: Fit) -> bool:
    return fit.certified or fit.differences["majority"].above(0)


def _how_rows_pass(fit: CriteriaFit) -> str:
    noun, card, validation = fit.validation.runs.noun, fit.scorecard, fit.validation
    deciding = listed(card.deciding_criteria, 10)
    every = "every criterion" if len(card.deciding_criteria) == len(card.criteria) else deciding
    if fit.by_score:
        rest = f"and it passes {deciding}" if deciding else "and the criteria are only reported"
        said = f"A {noun} passes by one score that was fitted to the overall labels, {rest}."
    else:
        score = f", its score reaches {card.threshold:g}" if card.threshold else ""
        said = f"A {noun} passes when it passes {every}{score} and no veto fires."
    other = "every_criterion" if fit.by_score else "one_score"
    if other not in validation.baselines:
        return said
    way = "Passing every criterion" if fit.by_score else "One score fitted to the overall labels"
    return (
        f"{said} {way} did no better, at {validation.estimate(validation.baselines[other]).point}."
    )


def _overall_figure(fit: CriteriaFit) -> str:
    validation, figure = fit.validation, fit.attained
    runs, goal = validation.runs, validation.plan.goal_name
    if figure.value is None:
        return (
            f"No held-out {runs.noun} has an overall label, or one on every criterion, so nothing "
            "shows how well the overall verdict does."
        )
    reached = "agrees with the labels on" if goal == "agreement" else f"has a {goal} of"
    start = plain.against_start(fit, validation.estimate(validation.baselines["start"]))
    return f"On unseen {runs.noun}s the overall verdict {reached} {figure}, {start}."


def _figure_table(fit: CriteriaFit) -> pd.DataFrame:
    rows = []
    for name, own in [*fit.criteria.items(), ("(overall)", fit)]:
        figures, goal = own.held_out, own.validation.plan.goal
        if figures.agreement.value is None:
            continue
        row = {"criterion": name, "labels": f"{figures.agreement.n:,}"} | figures.row
        row["balanced accuracy"] = own.attained if goal == "balanced" else ""
        for baseline, heading in ("start", "at the start"), ("majority", "always the same"):
            verdicts = own.validation.baselines.get(baseline)
            row[heading] = "" if verdicts is None else own.validation.estimate(verdicts).point
        rows.append({key: str(cell) for key, cell in row.items() if key not in ("kappa", "rows")})
    return without_blank_columns(pd.DataFrame(rows))


def _method(fit: CriteriaFit) -> str:
    runs = fit.validation.runs
    how = f"The figures are held out, in {FOLDS} folds that all the criteria share."
    if fit.certified or any(own.certified for own in fit.criteria.values()):
        how = f"The figures are held out, and a certified verdict's are from its test {runs.noun}s."
    said = [how, describe_figures(fit.confidence, runs.noun)]
    if any(own.validation.plan.goal == "balanced" for own in (fit, *fit.criteria.values())):
        said.append("Where balanced accuracy is the goal, the last two columns give that.")
    if not fit.sampling.scores.runs.has_overall_labels:
        said.append(
            f"Overall, a {runs.noun} is accepted if it is so on every criterion that decides."
        )
    return " ".join(said)


def _rule_table(fit: CriteriaFit) -> pd.DataFrame:
    rows = []
    for name, own in fit.in_use.items():
        card = own.scorecard
        weights = pd.Series({rule: card.rules[rule].weight for rule in card.counted})
        shares = (weights / weights.sum()).sort_values(ascending=False, kind="stable")
        main = [f"{rule} {share:.0%}" for rule, share in shares.head(MAIN_RULES).items()]
        more = [f"{len(shares) - len(main)} more"] if len(shares) > len(main) else []
        rows.append([name, f"≥ {card.threshold:g}", ", ".join([*main, *more])])
    return pd.DataFrame(rows, columns=["criterion", "passes at", "rules, by share of the weight"])


def _guarantees(fit: CriteriaFit) -> list[str]:
    """What holds where each criterion is certified by itself."""
    certified = {name: own for name, own in fit.criteria.items() if own.certified}
    if not certified:
        return []
    noun, claims = fit.validation.runs.noun, []
    for name, own in certified.items():
        if own.guarantee:
            claims.append(
                f"a {noun} that people would reject on {name} passes it with a chance of at most "
                f"{own.guarantee.max_false_pass * 100:g}%"
            )
        if own.review:
            claims.append(
                f"{name} decides {own.review.decided.point} of the {noun}s, and at most "
                f"{own.review.max_error * 100:.3g}% of those wrongly"
            )
    said = f"Guaranteed, each with {fit.confidence * 100:g}% confidence: {'; '.join(claims)}."
    if len(certified) > 1:
        together = max(0, 1 - len(certified) * (1 - fit.confidence))
        said += f" They all hold together with at least {together * 100:.3g}% confidence."
    return [f"{said} The overall verdict isn't certified: that takes overall labels. {VOIDED_BY}"]


def notes(fit: CriteriaFit) -> list[str]:
    """The criteria's notes, each said once with the criteria that it is about."""
    about: dict[str, list[str]] = {}
    for name, own in fit.in_use.items():
        learned = learning_lead(own.learning) if name in fit.criteria else []
        for note in [*learned, *main_notes(own)]:
            about.setdefault(note, []).append(name)
    found = [
        note if len(names) == len(fit.in_use) > 1 else f"{listed(names, 10)}: {note}"
        for note, names in about.items()
    ]
    return [*_untuned_notes(fit), *_start_notes(fit), *found]


def _untuned_notes(fit: CriteriaFit) -> list[str]:
    notes = []
    for name, reason in fit.untuned.items():
        part = "still decides" if name in fit.scorecard.deciding_criteria else "is only reported"
        notes.append(f"{name} wasn't tuned: it keeps its settings, and {part}. {reason}")
    return notes


def _start_notes(fit: CriteriaFit) -> list[str]:
    start, card = fit.start, fit.scorecard
    if card.threshold or fit.by_score or not start.threshold or start.name == "default":
        return []
    score = "keeps its weights" if card.counted else "is the mean of the criteria's"
    band = ", and its review band is dropped" if start.review else ""
    return [
        f"The {plain.start_name(fit)}'s own threshold of {start.threshold:g} is now 0{band}, since "
        f"the criteria decide. The score {score}. To require a score as well, set `threshold` in "
        "the tuned scorecard."
    ]
