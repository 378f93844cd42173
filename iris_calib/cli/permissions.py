"""The flags by which a user lets a scorecard run their code, ask a judge or load models."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import iris_calib as ic
from iris_calib._utils.errors import warn

if TYPE_CHECKING:
    from iris_calib.rules.python import PythonRule

LocalModels = Annotated[
    bool, Option("--local-models", help="Let models check meaning on this machine. Downloads them.")
]


@dataclass
class Permissions:
    """Its fields are the flags."""

    rules: Annotated[
        list[Path] | None,
        Option(metavar="FILE.py", help="Run this file, which defines rules with @ic.rule."),
    ] = None
    judge: Annotated[
        bool, Option("--judge", help="Let judge rules send rows to the language model.")
    ] = False
    max_judge_calls: Annotated[int, Option(min=0, help="The most calls to make.")] = 1000
    judge_concurrency: Annotated[int, Option(min=1, help="The most calls at once.")] = 4
    local_models: LocalModels = False

    @property
    def allowed(self) -> dict[str, Any]:
        """As arguments of a call that measures."""
        return {"judge": self.client, "local_models": self.local_models}

    @cached_property
    def client(self) -> "ic.Judge | None":
        if not self.judge:
            return None
        return ic.Judge(max_calls=self.max_judge_calls, concurrency=self.judge_concurrency)

    @cached_property
    def own_rules(self) -> "list[PythonRule]":
        from iris_calib.rules.python import import_rules

        return [own for file in self.rules or () for own in import_rules(file)]

    def scorecard(self, path: Path | None) -> "ic.Scorecard | Path | None":
        """The files' rules join the default scorecard. One that is given stays as it is."""
        if not self.own_rules:
            return path
        card = ic.Scorecard.load(path) if path else ic.Scorecard.default()
        named = {rule.options.get("function") for rule in card.rules.values()}
        for own in self.own_rules:
            if not path:
                card = card.with_rule(own)
            elif own.name not in named:
                warn(f'{path} has no [rules.{own.name}] with kind = "python", so it isn\'t run.')
        return card
