"""Every session's score, band and weakest point, under one scorecard or several."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from iris_calib._utils.display import Shown, listed
from iris_calib._utils.errors import InputError
from iris_calib._utils.files import PathLike
from iris_calib._utils.signatures import spelled_out
from iris_calib.analysis.sessions.losses import Losses
from iris_calib.data.options import Reading
from iris_calib.labels.long_form import read_labelled
from iris_calib.scorecard import measurements_file
from iris_calib.scorecard.bands import percent
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.measure import Data, rollup, score_rows
from iris_calib.scoring.rule_selection import as_scorecard, as_written
from iris_calib.sessions.steps import Steps
from iris_calib.stats.estimate import plain

if TYPE_CHECKING:
    from iris_calib.rules.judge.client import Judge


@spelled_out
def score_sessions(
    data: Data,
    *scorecards: Scorecard | PathLike,
    scores: Sequence[str] | str = (),
    criterion: str | None = None,
    judge: "Judge | None" = None,
    local_models: bool = False,
    **reading: Unpack[Reading],
) -> "SessionScores":
    """Score each session by each scorecard, such as one for quality and one for safety.

    Args:
        data: Sessions, as a long table or a row per span: anything that `rollup` takes.
        *scorecards: Scorecards or their files, each with its own name. By default as in `rollup`.
        criterion: Give this criterion's score and verdict in place of the overall ones.

    Example:
        >>> spans = pd.DataFrame({"session": ["a", "a", "b"], "span": ["plan", "act", "plan"]})
        >>> spans["judge"] = [1.0, 0.5, 0.2]
        >>> ic.score_sessions(spans, scores="judge").to_frame()["percent"].tolist()
        [75, 20]
    """
    cards = [as_scorecard(card) for card in scorecards]
    if len({card.name for card in cards}) < len(cards):  # Saved files may all be named "tuned".
        cards = [
            given if isinstance(given, Scorecard) else card.replace(name=Path(given).stem)
            for card, given in zip(cards, scorecards, strict=True)
        ]
    names = [card.name for card in cards]
    if len(set(names)) < len(names):
        raise InputError(f"The scorecards are named {listed(names)}. Give each its own `name`.")
    if len(cards) > 1 and not (
        isinstance(data, Measurements) or measurements_file.holds_measurements(data)
    ):
        data = read_labelled(data, **reading | as_written(*cards, scores=scores) | {"steps": True})
    chosen: list[Scorecard | None] = [*cards] or [None]
    runs = (
        rollup(
            data,
            card,
            scores=scores,
            criterion=criterion,
            judge=judge,
            local_models=local_models,
            **reading,
        )
        for card in chosen
    )
    return SessionScores([score_rows(sessions) for sessions in runs])


@dataclass(frozen=True, repr=False, eq=False)
class SessionScores(Shown):
    """What `score_sessions` returns.

    Attributes:
        scores: The sessions' `Scores` under each scorecard.
    """

    scores: list[Scores]

    def to_frame(self) -> pd.DataFrame:
        """A row per session and scorecard, with the columns that `iris-calib rollup` writes."""
        frames = [session_frame(losses) for losses in self.losses]
        frame = pd.concat([frame.reset_index(drop=True) for frame in frames])
        return frame.sort_index(kind="stable", ignore_index=True)

    def hidden_steps(self) -> pd.DataFrame:
        """The spans and traces that are in a lower band than their session, the lowest first.

        A step's band is that of its lowest counted or critical `metric`.
        """
        return pd.concat(map(hidden_steps, self.losses), ignore_index=True)

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        return plain({"sessions": self.to_frame(), "hidden_steps": self.hidden_steps()})

    @cached_property
    def losses(self) -> list[Losses]:
        """Where the sessions lose their points, under each scorecard."""
        return [Losses(scores) for scores in self.scores]


def hidden_steps(losses: Losses) -> pd.DataFrame:
    card, low = losses.scores.scorecard, losses.hidden
    places = losses.steps.hierarchy.names(low["row"].to_numpy(), low["level"].to_numpy())
    whole = losses.scores.score[low["session"]]
    return pd.DataFrame(
        {
            "session": places["session"],
            "scorecard": card.name,
            "percent": percent(whole).astype(int),
            "band": card.bands.of(whole),
            "trace": places["trace"],
            "span": places["span"],
            "metric": low["metric"],
            "step_percent": percent(low["score"]).astype(int),
            "step_band": card.bands.of(low["score"]),
        }
    )


def unread_metrics(steps: Steps, card: Scorecard) -> list[str]:
    """The data's metrics that no rule of the scorecard reads."""
    read = {rule.column for rule in card.rules.values()}
    return [name for name in steps.hierarchy.score_names if name not in read]


def session_frame(losses: Losses) -> pd.DataFrame:
    """A row per session, under one scorecard."""
    scores, card = losses.scores, losses.scores.scorecard
    verdicts, table = scores.to_frame(), scores.runs.table
    hierarchy, names = losses.steps.hierarchy, unread_metrics(losses.steps, card)
    columns = {
        "session": table["session"],
        "scorecard": card.name,
        "score": scores.score,
        "percent": pd.array(percent(scores.score), "Int64"),
        "band": pd.array(card.bands.of(scores.score), "str"),
        "passed": scores.passed,
        **losses.worst[["worst_metric", "worst_span", "worst_trace"]],
        **verdicts.filter(["undecided", "review", "deferred", "critical_failures"]),
        "hidden_steps": np.bincount(losses.hidden["session"], minlength=len(table)),
        **table.filter(["agent"]),
        **({"label": scores.runs.label_sample.decided()} if "label" in table else {}),
        **{f"{name}.value": verdicts[f"{name}.value"] for name in card.rules},
        **{f"uncounted.{name}": hierarchy.means(name)[table.index] for name in names},
    }
    return pd.DataFrame(columns, table.index)
