"""Weighting labels that were drawn at random only within classes, as `sampled_by` says.

If the classes are verdicts or a column, every row has one, and their sizes give the weights. If
they are the labels themselves, the weights need the share of the traffic that people accept.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from iris_calib._utils.errors import InputError, nearest, warn
from iris_calib._utils.hashing import hash_to_unit
from iris_calib._utils.options import option
from iris_calib.data.table import TEXTS
from iris_calib.labels.label_sample import Draw, Drawn, RuleSettings, Sampling, traffic_rows
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.pairs import Pairs
from iris_calib.scorecard.ranges import with_ranges
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores

GIVE_SHARE = option("--accepted-share")
NO_TRAFFIC = "no unlabelled data shows what share of the traffic is accepted"
# If the verdict gives the accepted share a wider interval than this, a regression is tried too.
WIDEST = 0.25
FOLDS = 5


def with_sampling(runs: Measurements, by: str | None, share: float | None) -> Measurements:
    """The measurements, with a record of how their labels were drawn."""
    remembered = runs.scorecard.data.sampling
    if remembered and not _fits(runs, remembered):
        remembered = None
    if by is None and share is None:
        if not remembered or runs.drawn.sampling:
            return runs
        # What a scorecard remembers holds only for the labels that it was tuned on.
        tuned_on = _tuned_on(runs)
        return _apply_draw(runs, remembered) if len(tuned_on) and tuned_on.all() else runs

    by = "label" if by is None else by
    if not isinstance(by, str):
        raise InputError(f"sampled_by is 'label', 'verdict' or one column's name, not {by!r}.")
    if runs.source.pairs and by in ("label", "verdict"):
        raise InputError(f"Pairs have no {by} to be sampled by. Name the column that chose them.")
    if share is not None:
        _check_share(share, by)
    if by != "verdict":
        return _apply_draw(runs, Draw(by=by, accepted_share=share))
    # Tuning changes the verdict, but the rows were drawn by the one before it.
    if remembered and remembered.by == by and _tuned_on(runs).any():
        return _apply_draw(runs, remembered)
    runs = with_ranges(runs)
    return _apply_draw(runs, _draw_by_verdict(runs.scorecard))


def keep_sampling(runs: Measurements, before: Measurements) -> Measurements:
    """Carry a draw over to sessions, or to new rules that may show the accepted share."""
    if not (earlier := before.drawn.sampling):
        return runs
    new_rules = not runs.values.columns.isin(before.values.columns).all()
    unknown = earlier.accepted and earlier.accepted.value is None and not runs.drawn.taken_from
    if runs.drawn.sampling and not (new_rules and unknown):
        return runs
    return resume_draw(runs, earlier.draw)


def resume_draw(runs: Measurements, draw: Draw) -> Measurements:
    """Apply an earlier draw, or warn if these rows can't be weighted by it."""
    if _fits(runs, draw):
        return _apply_draw(runs, draw)
    warn(
        f"The labels were sampled by {draw.by}, which these rows no longer show: no weights apply."
    )
    return runs


def _apply_draw(runs: Measurements, draw: Draw) -> Measurements:
    runs, all_labelled = replace(runs, drawn=Drawn()), _labelled(runs).all()
    labels = runs.label_sample.random_sample()
    if draw.by == "label":
        if labels.isna().all():
            return runs
        _require_both(labels, labels, "label", runs)
        if draw.accepted_share is None and not all_labelled:
            runs = with_ranges(runs)
            return replace(runs, drawn=Drawn(_by_label(runs, draw)))
        # Imported late, so that scoring doesn't wait for SciPy.
        from iris_calib.stats.rogan_gladen import AcceptedShare

        share = AcceptedShare(draw.accepted_share, np.zeros(len(runs)), NO_TRAFFIC)
        return replace(runs, drawn=Drawn(Sampling(draw, accepted=share)))
    classes = _verdicts(runs, draw) if draw.by == "verdict" else _classes_in(runs, draw.by)
    if draw.by == "verdict" and len(set(classes)) > 1:
        _require_both(pd.Series(classes == "pass", labels.index), labels, "verdict", runs)
    if all_labelled:
        warn(
            f"Every {runs.noun} of {runs.source.name} is labelled, so sampling by {draw.by} "
            f"changes no figure. If these {runs.noun}s were drawn from more, add the "
            "unlabelled ones."
        )
    return replace(runs, drawn=Drawn(Sampling(draw, classes)))


def _require_both(passes: pd.Series, labels: pd.Series, by: str, runs: Measurements) -> None:
    """Refuse labels of one class: half of the confusion matrix would be empty, and look perfect."""
    if len(kinds := passes[labels.notna()].unique()) == 1:
        has, lacks = ("pass", "fail") if kinds[0] else ("fail", "pass")
        raise InputError(
            f"Every random label in {runs.source.name} is on a {runs.noun} whose {by} is {has}. To "
            f"speak for the traffic, label some whose {by} is {lacks} too."
        )


def _fits(runs: Measurements, draw: Draw) -> bool:
    """Whether the rows have the column or the rules that give their classes."""
    has_rules = draw.rules.keys() <= runs.scorecard.rules.keys()
    return has_rules and draw.by in ("label", "verdict", *runs.table)


def _labelled(runs: Measurements) -> np.ndarray:
    return runs.votes.labelled(runs.label_sample.question)


def _tuned_on(runs: Measurements) -> np.ndarray:
    """For each label of the random sample, whether the scorecard was tuned on its group."""
    if isinstance(runs, Pairs):
        return Scores(runs.outputs).optimistic[::2][~np.isnan(runs.sampled_preferences)]
    labelled = runs.label_sample.random_sample().notna().to_numpy()
    return Scores(runs).optimistic[labelled] if labelled.any() else labelled[:0]


def _draw_by_verdict(card: Scorecard) -> Draw:
    """A draw with all the settings that it takes to give this scorecard's verdict again."""
    settings = set(RuleSettings.model_fields)
    card = card.without_advisory()
    rules = {name: card.rules[name].model_dump(include=settings) for name in card.acting}
    criteria = {
        name: {"threshold": own.threshold, "critical": own.decides}
        | {"rules": {rule: each for rule, each in own.rules.items() if rule in rules}}
        for name, own in card.criteria.items()
    }
    verdict = {"threshold": card.threshold, "dimensions": dict(card.dimensions)}
    draw = Draw(by="verdict", **verdict, rules=rules, criteria=criteria)
    if (cascade := card.cascade) and cascade.rule in rules:
        return draw.model_copy(update={"cascade": (cascade.rule, cascade.low, cascade.high)})
    return draw


def _verdicts(runs: Measurements, draw: Draw) -> np.ndarray:
    """Each row's verdict under the scorecard that the rows were drawn by."""
    now = runs.scorecard.rules
    rules = {name: now[name].replace(**was.model_dump()) for name, was in draw.rules.items()}
    cascade = draw.cascade and dict(zip(("rule", "low", "high"), draw.cascade, strict=True))
    verdict = draw.model_dump(include={"threshold", "dimensions", "criteria"})
    card = Scorecard(**verdict, rules=rules, cascade=cascade)
    return np.where(Scores(runs.with_scorecard(card)).passed, "pass", "fail")


def _check_share(share: float, by: str) -> None:
    if not pd.api.types.is_number(share) or not 0 < share < 1:
        raise InputError(
            f"The accepted share is {share!r}. Give one between 0 and 1, such as 0.95."
        )
    if by != "label":
        raise InputError(
            f"{GIVE_SHARE} is for labels that were sampled by label. When sampled by {by}, the "
            "unlabelled rows give the size of each class: leave the share out."
        )


def _classes_in(runs: Measurements, name: str) -> np.ndarray:
    if name not in runs.table:
        known = ["label", "verdict", *(column for column in runs.table if column not in TEXTS)]
        raise InputError(
            f"{runs.source.name} has no column {name!r} that labels were sampled by. "
            f"{nearest(name, dict.fromkeys(known))}"
        )
    classes, labelled = runs.table[name].astype("str"), _labelled(runs)
    if labelled.any() and not labelled.all() and classes[~labelled].isna().all():
        raise InputError(
            f"{name!r} is blank on every unlabelled row, so it can't give the size of each class. "
            f"Fill it in, or if it is the label, use {option('--sampled-by label')}."
        )
    if classes[labelled].nunique() > max(labelled.sum() / 2, 10):
        raise InputError(
            f"{name!r} has {classes.nunique():,} values for {labelled.sum():,} labels. Name the "
            "column of the few classes that the labelled rows were drawn within."
        )
    return classes.fillna("(blank)").to_numpy()


def _by_label(runs: Measurements, draw: Draw) -> Sampling:
    """Estimate the accepted share from the pass rate, corrected for the verdict's error rates."""
    from iris_calib.stats.rogan_gladen import RoganGladen, Verdicts

    scores, labels = Scores(runs).out_of_fold(), runs.label_sample.random_sample()
    accepted, rejected = (labels.eq(kind).to_numpy(bool, na_value=False) for kind in (True, False))
    rows = accepted, rejected, runs.group_codes, traffic_rows(runs.table)
    known = scores.held_out.notna().to_numpy()
    held_out = np.where(known, scores.held_out.to_numpy(bool, na_value=False), scores.passed)
    # A verdict that was fitted to these labels would overstate its own TPR and TNR.
    unfitted = known[accepted | rejected].all()
    by_verdict = RoganGladen.of(Verdicts(scores.passed, held_out, *rows))
    width = np.nan_to_num(by_verdict.estimate(0.95).width, nan=np.inf) if unfitted else np.inf
    if width > WIDEST:
        verdicts = _regression_verdicts(scores.runs, accepted, rejected)
        by_regression = RoganGladen.of(Verdicts(verdicts, verdicts, *rows))
        if not unfitted or by_regression.estimate(0.95).width < width / 1.5:
            return Sampling(draw, accepted=by_regression, regressed=True)
    return Sampling(draw, accepted=by_verdict)


def _regression_verdicts(
    runs: Measurements, accepted: np.ndarray, rejected: np.ndarray
) -> np.ndarray:
    """Every row's out-of-fold verdict from a logistic regression of the labels on the rules."""
    from sklearn.linear_model import LogisticRegression

    ranks = runs.values.astype("float32").rank(pct=True)
    features = ((ranks - ranks.mean()) / ranks.std()).fillna(0).to_numpy()
    folds = (hash_to_unit(runs.groups, "accepted share") * FOLDS).astype(int)
    verdicts = np.zeros(len(runs), bool)
    for fold in np.unique(folds):
        seen = (accepted | rejected) & (folds != fold)
        if accepted[seen].any() and rejected[seen].any():
            model = LogisticRegression(C=0.3, class_weight="balanced", max_iter=1000)
            model.fit(features[seen], accepted[seen])
            verdicts[folds == fold] = model.predict(features[folds == fold])
    return verdicts
