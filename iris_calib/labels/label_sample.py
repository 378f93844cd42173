"""Which labels give estimates, how they were drawn, and the weights that follow."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from iris_calib._utils.strict import Strict
from iris_calib.data.table import BATCH, ITEM, PREFERENCE, RATING, SWAPPED
from iris_calib.data.votes import TIE, label_question, rater_prefix
from iris_calib.labels.votes import Votes, as_cells
from iris_calib.rows.identity import RowIdentity
from iris_calib.stats.design import Design

if TYPE_CHECKING:
    from iris_calib.stats.rogan_gladen import AcceptedShare

WHY_LEFT_OUT = (
    "a label that is changed with the verdict in sight tends to follow it, so the first stands "
    "until a second person checks it."
)


class RuleSettings(Strict):
    """What a rule's part in a verdict depends on."""

    dimension: str
    weight: float
    threshold: float
    direction: Literal["higher", "lower"]
    ramp: tuple[float, float]
    critical: bool


class Draw(Strict):
    """How labels were drawn, as a scorecard or saved measurements keep it.

    Attributes:
        by: "label", "verdict" or a column.
        accepted_share: The share of the traffic that people accept, if the user gave it.
        threshold: Of the scorecard whose verdict chose the rows. Tuning doesn't change the draw.
        dimensions: That scorecard's weights of dimensions.
        rules: The rules that bore on its verdict.
        cascade: Its deferred rule, and the ends of the range of scores where that counted.
        criteria: Its criteria's settings, if they bore on the verdict.
    """

    by: str
    accepted_share: float | None = None
    threshold: float | None = None
    dimensions: dict[str, float] = Field(default={})
    rules: dict[str, RuleSettings] = Field(default={})
    cascade: tuple[str, float, float] | None = None
    criteria: dict[str, dict[str, Any]] = Field(default={})


@dataclass(frozen=True, eq=False)
class Sampling:
    """What a `Draw` comes to on a table.

    Attributes:
        draw: How the labels were drawn.
        classes: Each row's class, by name. None where the classes are the labels.
        accepted: Where they are the labels, the share of the traffic that people accept.
        regressed: Whether that comes from a regression, for want of a good enough verdict.
    """

    draw: Draw
    classes: np.ndarray | None = None
    accepted: "AcceptedShare | None" = None
    regressed: bool = False


class Drawn(NamedTuple):
    """How some rows' labels were drawn, as the fields of `LabelSample` with these names say."""

    sampling: Sampling | None = None
    taken_from: "tuple[LabelSample, np.ndarray] | None" = None
    criterion: str | None = None


@dataclass(frozen=True, eq=False)
class LabelSample:
    """A table's labels. All that were `given` train, and only the `random_sample` give estimates.

    Labels are nullable booleans, true where acceptable. A `rule` of None is the overall label.

    Attributes:
        table: The rows, for their batches and items. Its columns of labels aren't read.
        identity: Which of them are copies.
        all_votes: What people said of them.
        sampling: Where the labels were drawn at random only within classes, those classes.
        taken_from: Where these are some rows of a larger table, its labels and their positions.
        criterion: Where the overall labels here are a criterion's in that table, its name.
    """

    table: pd.DataFrame
    identity: RowIdentity
    all_votes: Votes
    sampling: Sampling | None = None
    taken_from: "tuple[LabelSample, np.ndarray] | None" = None
    criterion: str | None = None

    def drawn_for(self, rows: np.ndarray) -> Drawn:
        """For some of the rows, which keep the weights that they have among all."""
        if not self.sampling and BATCH not in self.table:
            return Drawn(None, self.taken_from, self.criterion)
        whole, positions = self.taken_from or (self, np.arange(len(self.table)))
        return Drawn(self.sampling, (whole, positions[rows]), self.criterion)

    @property
    def classes(self) -> np.ndarray:
        """Each row's class, where the `sampling` has them by name."""
        assert self.sampling
        assert self.sampling.classes is not None
        return self.sampling.classes[self.taken_from[1] if self.taken_from else slice(None)]

    @property
    def question(self) -> str:
        """The one that gives the overall label. For pairs, that is a preference."""
        return PREFERENCE if SWAPPED in self.table else "label"

    def given(self, rule: str | None = None) -> pd.Series:
        question = label_question(rule)
        return self._series(self.all_votes.labels(question), question)

    def decided(self) -> pd.Series:
        """The labels for a table that people read and may fill in: blank where raters are tied."""
        return self.given().mask(self.all_votes.pooled("label").tied)

    def given_ratings(self) -> pd.Series:
        """People's grades, higher where better, and NaN where there is none."""
        return self._series(self.all_votes.labels(RATING), RATING)

    def random_sample(self, rule: str | None = None) -> pd.Series:
        """The blind labels of the rows that were picked at random, once for each set of copies."""
        return self._random_sample(label_question(rule))

    def ratings(self) -> pd.Series:
        """Likewise, the grades."""
        return self._random_sample(RATING)

    def preferences(self) -> pd.Series:
        """Likewise, the preferences between pairs in their fixed order."""
        return self._random_sample(PREFERENCE)

    def training_preferences(self) -> np.ndarray:
        """What all the votes on each pair come to, and NaN on every copy of it but one."""
        rows = self._deduplicated(self.all_votes.labelled(PREFERENCE))
        return np.where(rows, self.all_votes.pooled(PREFERENCE).label, np.nan)

    def for_rule(self, rule: str) -> pd.Series:
        """What a rule is judged against: its own random labels, or else the overall ones.

        The series is named for its question.
        """
        own = self.random_sample(rule)
        return own if own.notna().any() else self.random_sample()

    @cached_property
    def votes(self) -> pd.DataFrame:
        """Each rater's own labels, in the columns `rater.<name>`."""
        return self._by_rater("label")

    @cached_property
    def grades(self) -> pd.DataFrame:
        """Each rater's own grades, in the columns `label_rating.<name>`."""
        return self._by_rater(RATING)

    @property
    def weights(self) -> np.ndarray:
        """How much traffic each row's label stands for. All 1 for a plain random sample."""
        return self.design.weights

    @cached_property
    def design(self) -> Design:
        """The `weights` with their strata, which is what an estimate should be given."""
        labelled = self._is_sampled("label")
        for question in RATING, PREFERENCE:
            if not labelled.any():
                labelled = self._is_sampled(question)
        if self.taken_from:
            whole, rows = self.taken_from
            design = whole.design_for(self.criterion) if self.criterion else whole.design
            return design.sliced(rows, labelled)
        return self._design(labelled)

    def design_for(self, rule: str) -> Design:
        """The `design` of the labels that `for_rule` gives."""
        if not (labelled := self._is_sampled(label_question(rule))).any():
            return self.design
        if self.taken_from:
            whole, rows = self.taken_from
            return whole.design_for(rule).sliced(rows, labelled)
        return self._design(labelled)

    @cached_property
    def targeted(self) -> np.ndarray:
        """The rows whose label, or for want of one their rating, is no part of a random sample."""
        overall, rating = self.all_votes.pooled(self.question), self.all_votes.pooled(RATING)
        return np.where(np.isnan(overall.label), rating.targeted, overall.targeted)

    @property
    def left_out(self) -> int:
        """How many overall labels give no estimate, for being targeted."""
        return int((self._counted & self.targeted).sum())

    @property
    def copies_left_out(self) -> int:
        """How many labelled rows only repeat another. A further rater's row is no copy."""
        outputs = traffic_rows(self.table.filter([ITEM])[self.all_votes.labelled(self.question)])
        return int(outputs.sum() - self._counted.sum())

    @property
    def corrections(self) -> int:
        """How many changes to random labels the estimates leave out. `WHY_LEFT_OUT` says why."""
        corrected = self.all_votes.pooled(self.question).corrected
        return int((self._counted & corrected & ~self.targeted).sum())

    @property
    def ties(self) -> int:
        """How many overall labels are a coin's, until someone settles the raters' tie."""
        return int((self._counted & self.all_votes.pooled("label").tied).sum())

    @property
    def unsettled(self) -> np.ndarray:
        """The rows that wait for someone to settle a tie, or to check a correction."""
        return self.all_votes.pooled("label").disputed

    @property
    def settled(self) -> int:
        """How many rows have `votes` that are evenly split, and a label that someone decided."""
        even = self.votes.astype(float).mean(axis=1).to_numpy() == TIE
        return int((even & ~self.unsettled & ~np.isnan(self.all_votes.pooled("label").label)).sum())

    def _series(self, values: np.ndarray, question: str) -> pd.Series:
        return pd.Series(as_cells(values, question), self.table.index, name=question, copy=False)

    def _random_sample(self, question: str) -> pd.Series:
        return self._series(self._sampled(question), question)

    def _is_sampled(self, question: str) -> np.ndarray:
        # Pooling a question that nobody voted on would keep several empty columns for each rule.
        if question not in self.all_votes.by_question:
            return np.zeros(len(self.table), bool)
        return ~np.asarray(pd.isna(as_cells(self._sampled(question), question)))

    def _sampled(self, question: str) -> np.ndarray:
        pooled = self.all_votes.pooled(question)
        rows = self._deduplicated(self.all_votes.labelled(question) & ~pooled.targeted)
        return np.where(rows, pooled.blind_label, np.nan)

    def _by_rater(self, question: str) -> pd.DataFrame:
        """One row holds the votes on all of its copies, so that the raters can be paired."""
        by_rater = self.all_votes.by_rater(question)
        voted = pd.DataFrame(by_rater, self.table.index).notna().any(axis=1)
        rows = self._deduplicated(voted.to_numpy())
        columns = {
            f"{rater_prefix(question)}{rater}": as_cells(np.where(rows, values, np.nan), question)
            for rater, values in by_rater.items()
        }
        return pd.DataFrame(columns, self.table.index)

    def _design(self, labelled: np.ndarray) -> Design:
        """The weights of these rows' labels, with a stratum for each class in each batch."""
        table, sampling = self.table, self.sampling
        if sampling and sampling.accepted:
            overall = self.random_sample().fillna(self.given())
            strata = overall.to_numpy(float, na_value=2).astype(int)
            return Design.by_label(strata, labelled, sampling.accepted)
        strata = np.zeros(len(table), int)
        for classes in table.get(BATCH), sampling.classes if sampling else None:
            if classes is not None:
                codes, names = pd.factorize(classes, use_na_sentinel=False)
                strata = strata * len(names) + codes
        distinct = self._deduplicated(np.ones(len(table), bool))
        return Design.stratified(pd.factorize(strata)[0], labelled, traffic_rows(table), distinct)

    @cached_property
    def _counted(self) -> np.ndarray:
        """One labelled row of each item that has an overall label."""
        return self._deduplicated(self.all_votes.labelled(self.question))

    def _deduplicated(self, rows: np.ndarray) -> np.ndarray:
        """These rows, with only the first of them in each set of copies."""
        if not rows.any() or self._copy_sets.empty:
            return rows
        sets = self._copy_sets[rows[self._copy_sets.index]]
        rows = rows.copy()
        rows[sets.index[sets.duplicated()]] = False
        return rows

    @cached_property
    def _copy_sets(self) -> pd.Series:
        return self.identity.copy_sets()


def traffic_rows(table: pd.DataFrame) -> np.ndarray:
    """One row for each output, where each of its raters has a row."""
    if ITEM not in table:
        return np.ones(len(table), bool)
    return (table[ITEM].isna() | ~table[ITEM].duplicated()).to_numpy()
