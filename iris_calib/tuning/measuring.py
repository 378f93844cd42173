"""The rows to tune on: sessions if the labels are theirs, with any deferred rule's values."""

import warnings
from dataclasses import replace
from typing import Unpack

from iris_calib._utils.errors import CalibrationWarning, InputError, nearest
from iris_calib.data.table import LABEL_KEY
from iris_calib.rules.batch import Allowed
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.pairs import Pairs, for_single_outputs
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.unsure import NOT_DEFERRED
from iris_calib.scoring.measure import Card, Data, Measuring, allowed_by, measure, rollup
from iris_calib.scoring.rule_selection import NeedsSessions, as_scorecard
from iris_calib.scoring.running import consult, refuse_deferring_sessions
from iris_calib.sessions.joining import expects_per_session
from iris_calib.tuning.criteria import with_labelled_criteria
from iris_calib.tuning.limits import check_names
from iris_calib.tuning.plan import Plan

ROLLED_UP = "Each session has one label and one list of expected calls, so its rows are rolled up."


def rows_to_tune(
    data: Data, scorecard: Card, plan: Plan, defer: str | None, **options: Unpack[Measuring]
) -> Measurements:
    """The measurements, whose scorecard's cascade names the rule to defer. "" defers none.

    That rule is run only on the labelled rows. A cascade that the scorecard already has for it
    keeps its range, and a new one has an empty range.
    """
    card = None if scorecard is None else as_scorecard(scorecard)
    paid = options.get("judge") and not isinstance(data, Measurements)
    if card and paid and not options.get("local_models"):  # Those add rules that `plan` may name.
        _check_names(data, card, plan, defer, options)

    start = card
    # Labels that were drawn by the verdict need that verdict on every row.
    if card and not _sampled_by_verdict(card, options):
        card = _deferring_no_rows(card, defer)
    runs = _rows_or_sessions(data, card, options)
    if isinstance(runs, Pairs):
        if defer or runs.scorecard.cascade:
            raise for_single_outputs(runs.source, "Deferring to a rule")
        return runs
    if not isinstance(data, Measurements):
        runs = _as_labelled(runs)
    old = (start or runs.scorecard).cascade

    runs, allowed = _with_rule(runs, defer), allowed_by(options)
    runs = measure(runs, _deferring_no_rows(runs.scorecard, defer), **allowed.options)
    if not (cascade := runs.scorecard.cascade):
        return runs
    runs = _consult_on_labelled(runs, cascade.rule, allowed)
    if old and old.rule == cascade.rule:
        return runs.with_scorecard(runs.scorecard.replace(cascade=old))
    return runs


def _rows_or_sessions(data: Data, card: Card, options: Measuring) -> Measurements:
    try:
        return measure(data, card, **options)
    except NeedsSessions:
        return rollup(data, card, **options)


def _check_names(
    data: Data, card: Scorecard, plan: Plan, defer: str | None, options: Measuring
) -> None:
    """Refuse a misspelt name before a judge is paid."""
    with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
        runs = _rows_or_sessions(data, card, options | {"skip_costly": True})
        check_names(plan, with_labelled_criteria(_with_rule(runs, defer)).scorecard)


def _sampled_by_verdict(card: Scorecard, options: Measuring) -> bool:
    remembered = card.data.sampling
    return (options.get("sampled_by") or (remembered and remembered.by)) == "verdict"


def _consult_on_labelled(runs: Measurements, name: str, allowed: Allowed) -> Measurements:
    if runs.of_sessions:
        refuse_deferring_sessions(runs.scorecard)
    labelled = runs.labels.notna().to_numpy()
    if runs.source.texts_dropped and runs.skipped_for(name, [NOT_DEFERRED])[labelled].any():
        raise InputError(
            f"{runs.source.path} holds no texts, and has {name!r} only on the rows that were "
            "deferred. Tuning needs it on every labelled row: tune on the original data."
        )
    return consult(runs, name, labelled, allowed)


def _with_rule(runs: Measurements, defer: str | None) -> Measurements:
    """A column that is to be deferred becomes a rule."""
    if not defer or defer in runs.scorecard.rules:
        return runs
    columns = runs.steps.hierarchy.header if runs.steps else runs.table
    if defer not in columns:
        known = nearest(defer, [*runs.scorecard.rules, *columns])
        raise InputError(f"There is no rule or column {defer!r} to defer. {known}")
    return measure(runs, scores=[defer])


def _deferring_no_rows(card: Scorecard, defer: str | None) -> Scorecard:
    """The scorecard with a cascade for this rule, whose range is empty."""
    old = card.cascade
    name = old.rule if old and defer is None else defer
    if name not in card.rules:
        return card.replace(cascade=None) if old else card
    share = old.share if old and old.rule == name else None
    return card.replace(cascade={"rule": name, "low": 0, "high": 0, "share": share})


def _as_labelled(runs: Measurements) -> Measurements:
    """The sessions, if the labels and the expected calls are theirs. Otherwise the same rows."""
    table, card = runs.table, runs.scorecard
    if runs.of_sessions or card.tuned.groups or not expects_per_session(table):
        return runs
    votes = runs.given_votes.by_question.get("label")
    if votes is None or LABEL_KEY in table:
        return runs
    voters = [table["session"].array[votes["row"]], votes["rater"], votes["settles"]]
    groups = table.filter(["group"]).groupby(table["session"]).nunique()
    if votes["value"].groupby(voters).nunique().gt(1).any() or groups.gt(1).any(axis=None):
        return runs
    sessions = rollup(runs)
    source = replace(sessions.source, notes=(*sessions.source.notes, ROLLED_UP))
    return replace(sessions, source=source)
