"""A session's values as a tree of traces and spans, and in words."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

# The ids of a trace and a span.
Place = tuple[str | None, str | None]


@dataclass
class Step:
    """A session, trace or span, with its own rows of `Session.steps` and the steps inside it."""

    level: str
    name: str
    worst: bool = False
    output: str = ""
    values: list[Any] = field(default_factory=list)
    children: list["Step"] = field(default_factory=list)

    @property
    def lost(self) -> float:
        return sum(value.lost for value in self.values) + sum(c.lost for c in self.children)


def nest(session: str, values: pd.DataFrame, worst: Place, outputs: pd.Series | None) -> Step:
    """The tree of `Session.steps`, whose index holds positions among the `outputs`."""
    root = Step("session", session)
    steps: dict[Place, Step] = {(None, None): root}
    for value in values.itertuples():
        trace, span = (n if isinstance(n, str) else None for n in (value.trace, value.span))
        for place, parent in ((trace, None), (None, None)), ((trace, span), (trace, None)):
            if place not in steps:
                level = "span" if place[1] else "trace"
                steps[place] = Step(level, place[1] or trace or "", place == worst)
                steps[parent].children.append(steps[place])
        steps[trace, span].values.append(value)
        if span and outputs is not None:
            steps[trace, span].output = outputs.iloc[value.Index]
    return root


def outline(step: Step, indent: str) -> Iterator[list[str]]:
    title = f"{indent}{step.level} {step.name}"
    if not step.values:
        yield [title, "", "", ""]
    for place, v in enumerate(step.values):
        score = f"{v.percent} {v.band}{', veto' if v.veto else ''}" if v.counted else "not counted"
        yield [title if place == 0 else "", v.metric, written(v.value), score]
    for child in step.children:
        yield from outline(child, indent + "  ")


def step_name(trace: object, span: object) -> str:
    parts = [f"{k} {v!r}" for k, v in {"span": span, "trace": trace}.items() if isinstance(v, str)]
    return " of ".join(parts) or "the session"


def written(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1e4 else str(value)
