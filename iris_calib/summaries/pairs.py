"""Pairs of outputs: their measurements, and which of the two a scorecard prefers."""

from collections import Counter
from collections.abc import Mapping

from iris_calib._utils.display import Part
from iris_calib.data.pairs import preference_words
from iris_calib.scorecard.pairs import Pairs
from iris_calib.scorecard.preferences import Preferences
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.preferences import PreferenceSummary
from iris_calib.summaries.measurements import label_notes, value_parts
from iris_calib.summaries.scores import describe_preferred
from iris_calib.summaries.tables import tabulated


def pairs_parts(pairs: Pairs) -> list[Part]:
    votes: Mapping[str, int] = Counter(preference_words(pairs.preferences).dropna())
    said = f"People prefer a in {votes['a']:,} and b in {votes['b']:,}, and tie {votes['tie']:,}."
    return [
        f"{pairs.source.name}: {pairs.counted}. {said if votes else 'None has a preference.'} "
        f"{pairs.source.caveat or ''}",
        *pairs.source.notes,
        *label_notes(pairs),
        *value_parts(pairs.outputs, "output"),
    ]


def preference_cells(summary: PreferenceSummary) -> dict[str, Estimate]:
    return {"agreement": summary.agreement, "with ties": summary.with_ties}


def preference_summary_parts(summary: PreferenceSummary) -> list[Part]:
    return tabulated([preference_cells(summary)])


def preferences_parts(scored: Preferences) -> list[Part]:
    runs = scored.runs
    said = describe_preferred(Counter(scored.preferred), int(scored.undecided.sum()))
    return [f"{runs.source.name}: {runs.counted}. {said} {runs.source.caveat or ''}"]
