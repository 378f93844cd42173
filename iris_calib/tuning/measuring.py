"""Measuring for a tuning, which needs a deferred rule only on the labelled rows."""

from typing import Unpack

from iris_calib._utils.errors import InputError, nearest
from iris_calib.rules.batch import Allowed
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scoring.measure import Card, Data, Measuring, measure
from iris_calib.scoring.rule_selection import as_scorecard
from iris_calib.scoring.running import consult, refuse_deferring_sessions
from iris_calib.tuning.sessions import as_labelled


def measure_to_tune(
    data: Data, scorecard: Card, defer: str | None, **options: Unpack[Measuring]
) -> Measurements:
    """Its scorecard's cascade names the rule to defer, if there is one. "" is none."""
    card = None if scorecard is None else as_scorecard(scorecard)
    drawn = card and card.data.sampling
    # Labels that were drawn by the verdict need that verdict on every row.
    if card and (options.get("sampled_by") or (drawn and drawn.by)) != "verdict":
        card = _idle(card, defer)
    runs = measure(data, card, **options)
    runs = runs if isinstance(data, Measurements) else as_labelled(runs)

    allowed = Allowed(options.get("judge"), options.get("local_models", False))
    if defer and defer not in runs.scorecard.rules:
        columns = runs.steps.hierarchy.header if runs.steps else runs.table
        if defer not in columns:
            known = nearest(defer, [*runs.scorecard.rules, *columns])
            raise InputError(f"There is no rule or column {defer!r} to defer. {known}")
        runs = measure(runs, scores=[defer])
    runs = measure(runs, _idle(runs.scorecard, defer), **allowed._asdict())
    if not (cascade := runs.scorecard.cascade):
        return runs
    if runs.lowest is not None:
        refuse_deferring_sessions(runs.scorecard)
    return consult(runs, cascade.rule, runs.labels.notna().to_numpy(), allowed)


def _idle(card: Scorecard, defer: str | None) -> Scorecard:
    """The scorecard with a cascade for this rule that defers no score."""
    old = card.cascade
    name = old.rule if old and defer is None else defer
    if name not in card.rules:
        return card.replace(cascade=None) if old else card
    share = old.share if old and old.rule == name else None
    return card.replace(cascade={"rule": name, "low": 0, "high": 0, "share": share})
