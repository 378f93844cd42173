"""What a scorecard records of the rows on which it was tuned by hand."""

from collections.abc import Collection

import numpy as np

from iris_calib.data.table import PREFERENCE, RATING
from iris_calib.data.votes import label_question
from iris_calib.scorecard.defaults import without_unrun_weights
from iris_calib.scorecard.fitted_values import has_record, record_values
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.new_criteria import with_new_criteria
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.tuning_rows import record
from iris_calib.scorecard.verdict import Scores
from iris_calib.tuning.profiling import remember_data
from iris_calib.tuning.required import with_required
from iris_calib.validation.untuned import write_start
from iris_calib.views.workbench.aims import locks_within


def recorded(
    runs: Measurements,
    start: Scorecard,
    loaded: Scorecard | None,
    seen: np.ndarray,
    locked: Collection[str],
) -> Scorecard:
    """The scorecard of `runs`, and each of its criteria, recording the rows that have been `seen`.

    Settings that are as at the `start`, or as they were `loaded`, owe nothing to those rows.
    """
    card = runs.scorecard
    start = with_new_criteria(start, card.criteria)
    for name in runs.scorecard.criteria:
        own, at_start = card.criterion(name), start.criterion(name)
        as_loaded = loaded.criterion(name) if loaded and name in loaded.criteria else None
        # Any slider settles `required` for every criterion, and no label has a say in that.
        required = {n: rule.required for n, rule in own.rules.items() if n in at_start.rules}
        if not same_settings(own, with_required(at_start, required)):
            locks = locks_within(locked, name)
            own = recorded(runs.for_criterion(name), at_start, as_loaded, seen, locks)
            card = card.with_criterion(name, own)
    card = remember_data(card, runs)
    if loaded and same_settings(card, loaded):
        # Drift is measured from the rows of the calibration, and these may be later ones.
        profile = loaded.data.profile or card.data.profile
        # A guarantee that a new set-up has voided must not come back from the file.
        same_claim = loaded.tuned.review == card.tuned.review
        same_claim &= loaded.tuned.max_false_pass == card.tuned.max_false_pass
        return card.replace(tuned=(loaded if same_claim else card).tuned).with_data(profile=profile)
    if same_settings(card, start):
        return card
    questions = "label", RATING, PREFERENCE, *map(label_question, card.criteria)
    if not len(rows := runs.take(seen & runs.votes.labelled(*questions))):
        return card
    written = card.tuned.start or write_start(loaded or start)
    # No fitted rule saw the groups that join the record, so its values there are held out.
    found = record_values(rows, Scores(rows).held_out_runs)
    values = {rule: found.get(rule, old) for rule, old in card.tuned.held_out_values.items()}
    edited = [name for name in card.rules if _is_edited(card, name, [start, loaded or start])]
    tuned = record(rows, start=written, shaping=edited, held_out_values=values)
    return without_unrun_weights(card, runs.ran, locked).replace(tuned=tuned)


def _is_edited(card: Scorecard, name: str, on_file: list[Scorecard]) -> bool:
    """Whether a judge has a prompt that came from no file, nor from a step that recorded it."""
    rule, earlier = card.rules[name], [each.rules[name] for each in on_file if name in each.rules]
    if not rule.definition.alignable or has_record(card, name):
        return False
    if name in card.tuned.shaped:
        return not any(map(rule.measures_like, earlier))
    rubrics = [each.options.get("rubric") for each in earlier]
    return bool(rubrics) and rule.options["rubric"] not in rubrics


def same_settings(a: Scorecard, b: Scorecard) -> bool:
    """Like comparing fingerprints, but quick enough for every move of a slider."""
    first, second = (
        (card.threshold, card.dimensions, {name: vars(rule) for name, rule in card.rules.items()})
        for card in (a, b)
    )
    return (
        first == second
        and (a.review, a.cascade, a.tie_margin) == (b.review, b.cascade, b.tie_margin)
        and roles_of_criteria(a) == roles_of_criteria(b)
        and all(same_settings(a.criterion(name), b.criterion(name)) for name in a.criteria)
    )


def roles_of_criteria(card: Scorecard) -> dict[str, object]:
    """What the overall verdict and its implied labels make of each criterion."""
    return {name: (own.critical, own.advisory) for name, own in card.criteria.items()}
