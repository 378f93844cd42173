"""Everything that a report on pairs says."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from iris_calib.analysis.pairs.accuracy import PairAccuracy
from iris_calib.analysis.pairs.raters import PairRaters
from iris_calib.analysis.pairs.sample import PairSample
from iris_calib.analysis.pairs.win_rates import WinRates
from iris_calib.analysis.slices import By
from iris_calib.data.table import ids
from iris_calib.labelling.evidence import Evidence
from iris_calib.labelling.transcript import Transcript
from iris_calib.monitoring import baseline
from iris_calib.reporting.findings import method_of, published, require_texts, settings_of
from iris_calib.rules.builtin.pii import mask
from iris_calib.scorecard.pairs import Pairs


class Disagreement(NamedTuple):
    """A pair on which the scorecard takes the output that people didn't. Its texts are masked."""

    id: str
    peoples: Transcript
    scorecards: Transcript


@dataclass(frozen=True, eq=False)
class PairFindings:
    """The figures of a report on pairs. `seed` and `shown` are as in `Findings`."""

    accuracy: PairAccuracy
    rates: WinRates
    raters: PairRaters | None
    examples: list[Disagreement]
    seed: int
    shown: frozenset[str] | None

    @classmethod
    def of(
        cls,
        pairs: Pairs,
        confidence: float,
        by: By,
        examples: int,
        seed: int,
        labelled_by: str | None,
    ) -> Self:
        pairs, shown = published(pairs, by, examples, labelled_by)
        outputs = replace(pairs.outputs, source=pairs.source)
        sample = PairSample.of(pairs.with_outputs(outputs), confidence)
        sample.warn()
        raters = PairRaters(sample)
        return cls(
            PairAccuracy.of(sample, by),
            WinRates.of(sample, by),
            raters if raters.shared.any() else None,
            _disagreements(sample, examples, seed) if examples else [],
            seed,
            shown,
        )

    @property
    def sample(self) -> PairSample:
        return self.accuracy.sample

    @cached_property
    def method(self) -> dict[str, Any]:
        runs = self.sample.runs
        return method_of(runs, runs.preferences, self.seed, "Wilson or, with ties, Student")

    def to_dict(self) -> dict[str, Any]:
        examples = [{k: str(v) for k, v in one._asdict().items()} for one in self.examples]
        figures = {
            "win_rate": self.rates.win_rate.to_dict(),
            "win_rates": self.rates.figures(),
            "raters": self.raters and self.raters.figures(),
            "examples": examples,
            "scorecard": settings_of(self.sample.runs.scorecard),
            "method": self.method,
            # Every JSON report ends so. Pairs have no verdicts to list.
            "outcomes": {},
        }
        return {"format": baseline.FORMAT} | self.accuracy.to_dict() | figures


def _disagreements(sample: PairSample, most: int, seed: int) -> list[Disagreement]:
    runs, people = sample.runs, sample.people(sample.judged)
    require_texts(runs.outputs)
    rows = np.flatnonzero(people.decided)[people.credit(sample.held.difference) == 0]
    names, found = ids(runs.table), []
    for row in runs.shuffled(rows, seed)[:most]:
        theirs = 2 * row + int(people.preferences[row] == 0)
        both = (Evidence(runs.outputs, at).transcript(marked=True) for at in (theirs, theirs ^ 1))
        found.append(Disagreement(mask(names.iloc[row]), *both))
    return found
