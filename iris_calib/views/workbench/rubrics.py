"""Changing a judge's prompt, by hand or with `align`. It holds no widgets.

A rubric is first tried on the labelled rows in view, which changes nothing. It joins the scorecard
only once every row has its grade, so no step of the history mixes two rubrics' grades.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from iris_calib._utils.display import Part, Shown, counted, listed
from iris_calib._utils.errors import InputError, nearest
from iris_calib._utils.options import option
from iris_calib.rules.judge.client import Judge
from iris_calib.rules.judge.finer import DRAWS
from iris_calib.rules.judge.rule import as_rubric, shown_columns
from iris_calib.rules.kind import FITTED
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.reasons import masked
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.tuned import Tuned
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.measure import measure
from iris_calib.scoring.notes import notes_of, raters_notes
from iris_calib.scoring.running import costly_deferred
from iris_calib.stats.estimate import Estimate
from iris_calib.tuning.aligning.align import align, no_warning_if_unfinished, stop_if_unfinished
from iris_calib.tuning.aligning.result import Alignment
from iris_calib.views.workbench.state import State

# Is told how many calls a step will take, before any is made. It may raise, to stop the step.
Announce = Callable[[str], object]
# How many rows are shown for each kind of change.
MOST_ROWS = 10


class Ungraded(InputError):
    """Some rows would lose their grades."""


@dataclass(frozen=True, repr=False, eq=False)
class RubricChange(Shown):
    """What a rubric does to the labelled rows in view. It was written for them, so this flatters.

    Attributes:
        subject: What is compared with the labels: the verdict, or else the judge's own threshold.
        before: Its agreement with the random labels, under the scorecard's rubric.
        after: The same under the new one.
        changed: The rows that were "fixed", "broken" or only "regraded", with both grades.
    """

    subject: str
    before: Estimate
    after: Estimate
    changed: pd.DataFrame

    @property
    def finding(self) -> str:
        fixed, broken = ((self.changed["change"] == each).sum() for each in ("fixed", "broken"))
        said = f"This rubric fixes {counted(fixed, 'row')} and breaks {broken:,}."
        if self.after.value is not None:
            said += f" The agreement of {self.subject} goes from {self.before} to {self.after}."
        return f"{said} That is on the rows in view, so only the final check can confirm it."

    def _parts(self) -> list[Part]:
        shown = self.changed.loc[:, :"after"].groupby("change").head(MOST_ROWS)
        return [self.finding, shown] if len(shown) else [self.finding]


class Rubric:
    """The rubric of one judge of the scorecard on show. By default, of its only one."""

    def __init__(self, state: State, name: str | None = None) -> None:
        if not (names := judges(state)):
            raise InputError("A rubric can be changed here only for a judge of single rows.")
        if name is None and len(names) > 1:
            raise InputError(f"Name the judge with {option('--rule NAME')}: {listed(names)}.")
        if name not in (None, *names):
            raise InputError(f"There is no judge {name!r}. {nearest(str(name), names)}")
        self.state, self.name = state, name or names[0]
        self.rule, self._stored = state.card.rules[self.name], self.name
        if state.criterion:
            self._stored = state.whole.scorecard.stored_names(state.criterion)[self.name]
        self.text = as_rubric(self.rule.options["rubric"]).text

    def try_out(self, text: str, announce: Announce) -> RubricChange:
        state, name, card = self.state, self.name, self._with(text)
        own = name if state.scores.runs.label_sample.given(name).count() else None
        labels = state.scores.runs.label_sample.given(own)
        if not (rows := state.in_view & labels.notna().to_numpy()).any():
            raise InputError("No row in view has a pass or a fail yet. Label some first.")
        self._announce(announce, f"Trying it on {counted(rows.sum(), 'labelled row')}", rows.sum())
        runs = self._graded(state.whole.take(rows), card, force=True)
        tried = Scores(runs.for_criterion(state.criterion) if state.criterion else runs)

        old, new = state.scores.runs.arrays[name], tried.runs.arrays[name]
        subject, before, passed = "the verdict", state.scores.passed, tried.out_of_fold().passed
        compared = state.in_view
        if own or not (self.rule.acts or state.card.defers(name)):
            compared = compared & ~np.isnan(old)
            subject = f"{name} {self.rule.condition}"
            before, passed = self.rule.passes(old), self.rule.passes(new)
        after, given = before.copy(), labels[rows].to_numpy(bool)
        after[rows], turned = passed, passed != before[rows]
        change = np.where(turned, np.where(passed == given, "fixed", "broken"), "regraded")
        cells = {"change": change, "label": given, "before": old[rows], "after": new}
        differs = turned | ~np.isclose(old[rows], new, equal_nan=True)
        changed = pd.DataFrame(cells, tried.runs.table.index)[differs]
        if name in tried.runs.reasons:
            changed["new reason"] = tried.runs.reasons[name]
        sample = state.sample(compared, rule=own)
        figures = sample.agreement(before), sample.agreement(after)
        return RubricChange(subject, *figures, self.with_texts(changed))

    def use(self, text: str, announce: Announce, force: bool = False) -> None:
        card, runs = self._with(text), self.state.whole
        self._announce(announce, f"Grading all {runs.counted}", len(runs))
        self.state.use(self._graded(runs, card, force))

    def align(self, announce: Announce, force: bool = False) -> Alignment:
        state, runs = self.state, self.state.to_tune
        if state.labels.path.exists():  # It may have been written since the rows were read.
            runs = replace(runs, source=replace(runs.source, label_file=str(state.labels.path)))
        then = f"Using a change takes at most {self._calls(len(state.whole)):,} more."
        found = align(
            runs,
            state.scorecard,
            rule=self.name,
            criterion=state.criterion,
            announce=lambda said: announce(f"{said} {then}"),
            on_progress=lambda _: None,
            judge=self.client,
            local_models=state.allowed["local_models"],
        )
        if found.kept:
            state.use(self._graded(state.whole, found.scorecard, force))
        return found

    @property
    def client(self) -> Judge:
        if not isinstance(judge := self.state.allowed["judge"], Judge):
            raise InputError(
                "This sends rows to the judge's model. Nothing was sent. To allow it, add "
                f"{option('--judge')}."
            )
        return judge

    def with_texts(self, changed: pd.DataFrame) -> pd.DataFrame:
        """The broken rows and then the others, each with its output and notes, masked."""
        labels, runs = self.state.labels, self.state.scores.runs
        changed = changed.sort_values("change", kind="stable")
        places = runs.table.index.get_indexer(changed.index)
        notes = raters_notes(runs, notes_of(runs, labels))
        texts = changed.filter(["new reason"]).assign(
            output=runs.table["output"].iloc[places], notes=notes.iloc[places]
        )
        texts = masked(runs.take(places), texts).dropna(axis=1, how="all").fillna("")
        table = changed[["change", "label", "before", "after"]].join(texts)
        table.insert(0, "row", labels.ids.iloc[places].to_numpy())
        return table

    def _with(self, text: str) -> Scorecard:
        """The whole scorecard with this rubric. The judge sees the same columns and examples."""
        if text.split() == self.text.split():
            raise InputError("The rubric is as it was. Change it first.")
        if len(text.split()) < 2 and text.isascii():
            raise InputError("Write the rubric out, in a sentence or more.")
        options = dict(self.rule.options)
        shows = [name for name in shown_columns(options) if name != "output"]
        options["rubric"] = text.strip()
        if shown_columns(options) != shown_columns(self.rule.options):
            options["shows"] = shows
        if FITTED in options:  # A revision that a person has edited is theirs: `align` keeps it.
            options[FITTED] = {k: v for k, v in options[FITTED].items() if k != "original"}
        card = self.state.whole.scorecard.with_rule(self._stored, options=options)
        criteria = {
            criterion: own.model_copy(update={"tuned": _with_edit(own.tuned, name)})
            for criterion, own in card.criteria.items()
            for name, stored in card.stored_names(criterion).items()
            if stored == self._stored
        }
        tuned = _with_edit(card.tuned, self._stored)
        return card.replace(tuned=tuned, criteria=card.criteria | criteria)

    def _calls(self, rows: int) -> int:
        """At most. New grades can also defer more rows to another judge."""
        card, calls = self.state.whole.scorecard, 0
        for name in {self._stored, costly_deferred(card) or self._stored}:
            options = card.rules[name].options
            if options.get("logprobs"):
                calls += 1 + options.get("draws", DRAWS)
            elif card.rules[name].is_judge:
                calls += options.get("draws", 1)
        return int(rows) * calls

    def _announce(self, announce: Announce, step: str, rows: int) -> None:
        calls, left = self._calls(rows), self.client.calls_left
        cap = f" The cap leaves {left:,}." if calls > left else ""
        announce(f"{step} takes at most {counted(calls, 'call')}. Cached replies are free.{cap}")

    @no_warning_if_unfinished()
    def _graded(self, runs: Measurements, card: Scorecard, force: bool) -> Measurements:
        new = measure(runs, card, **self.state.allowed)
        had, lost = runs.values[self._stored].notna(), pd.Series(dtype="str")
        for name, rule in card.rules.items():  # An aligned criterion's judge has a new name.
            old = runs.scorecard.rules.get(name)
            if rule.is_judge and not (old and rule.measures_like(old)):
                lost = new.skips[name][new.failed[name] & had].astype("str")
        stop_if_unfinished(set(lost))
        if len(lost) and not force:
            raise Ungraded(
                f"{counted(len(lost), 'row')} got no grade: {listed(sorted(set(lost)))}. "
                "Nothing was changed. Try again, or go on without those grades (force=True)."
            )
        return new


def _with_edit(tuned: Tuned, judge: str) -> Tuned:
    """The rows in view join this entry when the scorecard is `recorded`."""
    return tuned.model_copy(update={"shaped": {judge: frozenset[str]()} | tuned.shaped})


def judges(state: State) -> list[str]:
    """Those on show. A session's steps can't be graded for some sessions alone."""
    rules = {} if state.as_read.noun != "row" else state.card.rules
    return [name for name, rule in rules.items() if rule.kind == "judge"]
