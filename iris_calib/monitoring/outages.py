"""What fails every gate: rules that have lost their values, or changed their scale."""

from collections.abc import Iterable, Mapping

import numpy as np

from iris_calib._utils.options import option
from iris_calib.monitoring.baseline import SavedReport
from iris_calib.monitoring.limits import Limit
from iris_calib.monitoring.rule_drift import NEW_SCALE, OWN_SCALE
from iris_calib.monitoring.two_runs import RunComparison
from iris_calib.scorecard.gaps import known_values, missing, usual_reason
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.departures import Departures
from iris_calib.stats.binomial import tail_of
from iris_calib.stats.intervals import proportion
from iris_calib.stats.shifts import SMALL_SHIFT, effective_rows, share_shift

# A rule that runs on less than this share of the rows that it used to is as good as blank.
LEAST_LEFT = 0.05
# A score with a long tail may have this share of its values far above any that it had.
MOST_OUTLIERS = 0.02
USED_TO_RUN = (
    "It used to run, and the verdicts weren't calibrated without it. Restore it, or tune a "
    f"scorecard for such data with {option('--without COLUMN')}."
)


def outages(
    scores: Scores,
    names: list[str],
    comparison: RunComparison | None,
    baseline: SavedReport | None,
    confidence: float,
) -> list[Limit]:
    """The failures among these rules, by the old run, the baseline or else calibration."""
    ran_before, blank = dict(baseline.ran) if baseline else {}, {}
    card, profile = scores.scorecard, scores.scorecard.data.profile
    if comparison:  # Its figures count a new blank at its worst, so only a total loss fails.
        for name, ran in comparison.old.runs.values.notna().mean().items():
            ran_before[str(name)] = max(ran, ran_before.get(str(name), 0))
    elif baseline:
        asked = [name for name in names if name in baseline.ran and not card.defers(name)]
        then = {name: (baseline.ran[name], float(len(baseline.rows))) for name in asked}
        labelled = scores.runs.label_sample.random_sample().notna().to_numpy()
        blank = _more_blanks(Scores(scores.runs.take(labelled)), then, "the baseline", confidence)
    elif profile and not profile.is_of(scores.runs.values):
        known = {name: profile.rules[name] for name in names if name in profile.rules}
        then = {name: (rule.ran, rule.n / rule.ran) for name, rule in known.items() if rule.ran}
        blank = _more_blanks(scores, then, "calibration", confidence)
    blank |= _gone_blank(scores, ran_before, names)
    return [*_nothing_decided(scores), *blank.values(), *_rescaled(scores, comparison)]


def _gone_blank(
    scores: Scores, ran_before: Mapping[str, float], names: Iterable[str]
) -> dict[str, Limit]:
    """The rules among these that used to run and are now as good as blank.

    `ran_before` is the share of an earlier run's rows that each rule ran on, where that is known.
    """
    runs, found = scores.runs, {}
    counts, profile = Departures.of(runs).counts, runs.scorecard.data.profile
    known = {*ran_before, *(profile.rules if profile else ())}
    for name in names:
        if not (asked := scores.asked(name)).any():
            continue
        ran, count = ~np.isnan(runs.arrays[name][asked]), counts.get(name)
        noun = f"deferred {runs.noun}" if scores.scorecard.defers(name) else runs.noun
        least = LEAST_LEFT * max(ran_before.get(name, 0), count.then.ran if count else 0)
        if ran.any() and ran.mean() >= least:
            continue
        blank = f"is blank on every {noun} ({usual_reason(runs, name, asked)})."
        if ran.any():
            why = f"has a value on only {ran.sum():,} of {len(ran):,} {runs.noun}s. {USED_TO_RUN}"
        elif ran_before.get(name) or (count and count.all_blank):
            why = f"{blank} {USED_TO_RUN}"
        elif name not in known and runs.failed[name][asked].any():
            # With no past to go by, a rule that should have run and couldn't is an outage.
            why = f"{blank} Make it run, or remove it from the scorecard."
        else:
            continue
        found[name] = _too_few(f"{runs.noun}s with {name}", ran, least, f"The rule {name!r} {why}")
    return found


def _more_blanks(
    scores: Scores, then: Mapping[str, tuple[float, float]], when: str, confidence: float
) -> dict[str, Limit]:
    """The rules that are blank on clearly more rows than they were.

    `then` gives each one's share of rows with a value, and how many independent rows that is of.
    """
    runs, found = scores.runs, {}
    for name, (share, size) in then.items():
        blank = np.isnan(known_values(runs, name))
        asked = scores.asked(name) & (~blank | missing(runs, name))
        ran = ~blank[asked]
        if ran.all() or ran.mean() >= share:
            continue
        n = effective_rows(ran, runs.groups[asked].factorize()[0])
        shift = share_shift(share, size, ran.mean(), n)
        # One-sided, and shared among the rules. Any large run differs a little from calibration.
        if shift.p_value / 2 <= tail_of(confidence) / len(then) and shift.size <= -SMALL_SHIFT:
            reason = usual_reason(runs, name, asked) or "blank"
            why = (
                f"The rule {name!r} has no value on {(~ran).sum():,} of {len(ran):,} {runs.noun}s "
                f"({reason}), against {1 - share:.1%} in {when}. Restore "
                "its values or, if they will stay missing, tune again."
            )
            found[name] = _too_few(f"{runs.noun}s with {name}", ran, share, why)
    return found


def _rescaled(scores: Scores, comparison: RunComparison | None) -> list[Limit]:
    """Scores that are now far above their scale, where they would get full marks."""
    card, noun, found = scores.scorecard, scores.runs.noun, []
    known = card.data.profile.rules if card.data.profile else {}
    for name in card.deciding:
        rule, values = card.rules[name], scores.runs.arrays[name]
        before = comparison.old.runs.arrays[name] if comparison else ()
        seen = np.array([*before, *(known[name].points if name in known else ())])
        if rule.kind not in OWN_SCALE or rule.scale or rule.sign < 0 or np.isnan(seen).all():
            continue
        top, values = max(np.nanmax(seen), *rule.ramp, 1), values[~np.isnan(values)]
        fits = values <= NEW_SCALE * top
        if (~fits).sum() > max(2, MOST_OUTLIERS * len(values)):
            why = (
                f"The rule {name!r} is far above its scale on {(~fits).sum():,} {noun}s: it "
                f"reaches {values.max():.4g}, and went no higher than {top:.4g}. Convert those "
                "values back, blank them if they are error codes, or tune again."
            )
            found.append(_too_few(f"{noun}s on the scale of {name}", fits, 1 - MOST_OUTLIERS, why))
    return found


def _nothing_decided(scores: Scores) -> list[Limit]:
    if not scores.undecided.all():
        return []
    why = f"Nothing was decided: no {scores.runs.noun} has a verdict."
    return [_too_few(f"{scores.runs.noun}s decided", ~scores.undecided, 0, why)]


def _too_few(figure: str, hits: np.ndarray, least: float, why: str) -> Limit:
    least = max(least, 1 / len(hits))
    why += " That fails every check, whichever limits it is given."
    return Limit(figure, "min", least, proportion(hits), "failed", why, observed=True)
