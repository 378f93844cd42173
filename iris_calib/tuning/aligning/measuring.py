"""Which judge to align and on which labels, found before any call is made."""

from typing import NamedTuple

import numpy as np

from iris_calib._utils.display import counted, listed
from iris_calib._utils.errors import InputError, nearest
from iris_calib._utils.options import option
from iris_calib.data.votes import label_question
from iris_calib.scorecard.fitted_values import with_values
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.pairs import Pairs, for_single_outputs
from iris_calib.scorecard.ranges import with_ranges
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.measure import Card, Data, Measuring, measure, on_criterion
from iris_calib.scoring.rule_selection import as_scorecard
from iris_calib.validation.folds import FOLDS
from iris_calib.validation.training_rows import no_labels, nothing_held_out, with_any


class Task(NamedTuple):
    """The `whole` scorecard, and the rows under it or else under the judge's `criterion`."""

    whole: Scorecard
    criterion: str | None
    all_rows: Measurements
    rule: str
    # The rule's name if it has labels of its own, and None for the overall ones.
    own_labels: str | None
    labelled: Measurements
    # Which of those shaped the prompt as it is, and have no held-out grade by it.
    flattered: np.ndarray


def rows_to_align(data: Data, scorecard: Card, rule: str | None, options: Measuring) -> Task:
    given = None if scorecard is None else as_scorecard(scorecard)
    remembered = given and given.data.sampling
    _refuse_draw(options.get("sampled_by") or (remembered.by if remembered else None))
    runs = measure(data, given, **options | {"skip_costly": True, "criterion": None})
    _refuse_rows(runs)
    whole, criterion = runs.scorecard, options.get("criterion")
    runs = with_ranges(runs)
    if not criterion and whole.criteria:
        criterion, rule = _criterion_of(whole, _the_judge(whole, rule))
    runs = on_criterion(runs, criterion)
    name = _the_judge(runs.scorecard, rule)

    own = name if runs.label_sample.random_sample(name).count() else None
    labelled = with_any(runs, [label_question(own)])
    _require_labels(labelled, own)
    # Any grade will do to find them, so none is paid for yet.
    if (flattered := Scores(with_values(labelled, name, 0.0)).flattered([name])).all():
        raise nothing_held_out(runs, [name])
    return Task(whole, criterion if whole.criteria else None, runs, name, own, labelled, flattered)


def _refuse_draw(sampled_by: str | None) -> None:
    if sampled_by == "verdict":
        raise InputError(
            "These labels were sampled by the verdict, which a changed judge would no longer give. "
            f"Put that verdict in a column, and name it with {option('--sampled-by COLUMN')}."
        )


def _refuse_rows(runs: Measurements) -> None:
    if isinstance(runs, Pairs):
        raise for_single_outputs(runs.source, "Aligning a judge")
    if runs.of_sessions:
        raise InputError(
            "A judge grades each step, and a session's label doesn't say which step it is about. "
            "Align it on single rows with their own labels, and a scorecard without levels."
        )
    if runs.source.texts_dropped:
        raise InputError(f"{runs.source.path} holds no texts. Align on the original data.")
    if sampling := runs.drawn.sampling:
        _refuse_draw(sampling.draw.by)
        if sampling.draw.by == "label" and sampling.draw.accepted_share is None:
            raise InputError(
                "These labels were sampled by label, and aligning grades no other rows. Give the "
                f"traffic's accepted share with {option('--accepted-share')}."
            )


def _the_judge(card: Scorecard, name: str | None) -> str:
    judges = [other for other, rule in card.rules.items() if rule.definition.alignable]
    if not judges:
        raise InputError(
            f'The scorecard {card.name!r} has no rule of the kind "judge". A column of grades has '
            "no prompt to improve: `thresholds` finds where to cut it."
        )
    if name is None:
        acting = [other for other in judges if other in card.acting] or judges
        if len(acting) > 1:
            raise InputError(f"Name the judge with {option('--rule NAME')}: {listed(acting)}.")
        return acting[0]
    # A criterion's aligned judge is stored under a longer name.
    for stored in name, *(f"{name}.{criterion}" for criterion in card.criteria):
        if stored in judges:
            return stored
    raise InputError(f"There is no judge {name!r}. {nearest(name, judges)}")


def _criterion_of(card: Scorecard, judge: str) -> tuple[str | None, str]:
    """The criterion that counts the judge, if any, and its name for it."""
    found = [
        (criterion, name)
        for criterion in card.criteria
        for name, stored in card.stored_names(criterion).items()
        if judge in (name, stored) and card.criterion(criterion).rules[name].acts
    ]
    if len(found) > 1:
        names = listed([criterion for criterion, _ in found])
        raise InputError(f"{judge!r} counts in {names}. Choose with {option('--criterion NAME')}.")
    return found[0] if found else (None, judge)


def _require_labels(runs: Measurements, own: str | None) -> None:
    if not len(runs):
        error = no_labels(runs, " to align the judge on")
        raise InputError(f"{error} Ratings become labels with {option('--label-cutoff')}.")
    labels = runs.label_sample.random_sample(own)
    accepted, groups = int(labels.sum()), runs.groups[labels.notna()].nunique()
    if accepted in (0, labels.count()) or groups < FOLDS:
        raise InputError(
            f"Aligning needs accepted and rejected rows that were picked at random, in {FOLDS} "
            f"groups or more. {runs.source.name} has {accepted:,} accepted and "
            f"{labels.count() - accepted:,} rejected, in {counted(groups, 'group')}."
        )
