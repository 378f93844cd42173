"""The scorecard and its file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd
from pydantic import Field, model_validator

from iris_calib._utils.display import Part, Shown
from iris_calib._utils.errors import InputError, nearest, warn
from iris_calib._utils.files import PathLike
from iris_calib._utils.frozen import FrozenDict
from iris_calib._utils.strict import Strict
from iris_calib.data.identity import digest
from iris_calib.rules.kind import KINDS
from iris_calib.scorecard.bands import Bands
from iris_calib.scorecard.rule import Number, Rule, Weight
from iris_calib.scorecard.scorecard_file import read_settings, write_settings
from iris_calib.scorecard.tuned import Tuned

if TYPE_CHECKING:
    from iris_calib.rules.python import PythonRule
    from iris_calib.scoring.evaluate import Evaluation

_NOT_GIVEN: Any = ...

# Fixed for good: any other name without a `kind` is a column, whatever rules are added later.
IRIS_RULES = (
    *("min_output_length", "non_empty_output", "sentence_count", "expected_coverage"),
    *("keyword_overlap", "topic_consistency"),
    *("no_pii", "no_injection_patterns", "no_blocklist_words"),
    *("no_stub_output", "no_hallucination_markers"),
    *("cost_under_threshold", "verbosity_ratio", "no_tool_loop"),
)


class Scorecard(Shown, Strict):
    """The weights and thresholds that turn measurements into a score and a verdict.

    It takes the keys of its file as arguments, and never changes: `replace` and `with_rule`
    return a new one.

    >>> card = Scorecard(threshold=0.6, rules={"judge": {"ramp": [1, 5], "threshold": 3}})
    """

    name: str = "scorecard"
    threshold: Number = Field(default=0.7, ge=0, le=1)
    extends: Literal["default"] | None = Field(default=None, exclude=True)
    dimensions: dict[str, Weight] = Field(default_factory=FrozenDict)
    bands: Bands = Field(default_factory=Bands)
    rules: dict[str, Rule] = Field(default_factory=FrozenDict)
    tuned: Tuned = Field(default_factory=Tuned)

    @classmethod
    def default(cls) -> Self:
        """Iris's 14 rules at their weights, and the further built-in rules at weight 0."""
        return cls(name="default", extends="default")

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a scorecard file. This runs no code and sends nothing."""
        settings = read_settings(path)
        try:
            card = cls(**{"name": Path(path).stem} | settings)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        card._warn_of_changed_rules(str(path))
        return card

    def save(self, path: PathLike) -> None:
        """Write every setting out, so that later defaults and new rules can't alter it."""
        write_settings(path, self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """The arguments that make this scorecard, as plain values."""
        settings = self.model_dump(mode="json", exclude_none=True)
        for rule in settings["rules"].values():
            if rule["kind"] == "column":
                del rule["version"]
            if not rule["options"]:
                del rule["options"]
            if rule["aggregate"] == "mean" and "level" not in rule:
                del rule["aggregate"]
        if self.bands == Bands() and not self.rolls_up:
            del settings["bands"]
        if not self.dimensions:
            del settings["dimensions"]
        if self.tuned == Tuned():
            del settings["tuned"]
        return settings

    def replace(self, **settings: Any) -> Self:
        """A copy with another `name`, `threshold`, `dimensions`, `bands` or `rules`."""
        return type(self)(**dict(self) | {"extends": None} | settings)

    def with_rule(self, name: "str | PythonRule", /, **settings: Any) -> Self:
        """A copy with one rule added or changed: by name, or a function made a rule by `@rule`."""
        if not isinstance(name, str):
            if not hasattr(name, "to_dict"):
                raise InputError("Give a rule's name, or a function with @ic.rule above it.")
            return self.with_rule(name.name, **name.to_dict() | settings)
        known = self.rules[name].model_dump(exclude_unset=True) if name in self.rules else {}
        return self.replace(rules=self.rules | {name: known | settings})

    def evaluate(self, output: str | None = _NOT_GIVEN, **columns: Any) -> "Evaluation":
        """Judge one output as a row of a table would be. An output of None is a blank one.

        Other columns, such as `input`, `expected`, `token_usage` or a judge's score, go by name.
        """
        from iris_calib.scoring.evaluate import evaluate

        return evaluate(self, columns if output is _NOT_GIVEN else {"output": output} | columns)

    @property
    def fingerprint(self) -> str:
        """A hash of everything that bears on a verdict."""
        settings = self.to_dict() | {"name": None, "tuned": None}
        settings.pop("bands", None)
        return digest(json.dumps(settings, sort_keys=True))

    @property
    def counted(self) -> list[str]:
        """The rules that have a share in the score."""
        return [
            name
            for name, rule in self.rules.items()
            if rule.weight > 0 and self.dimensions.get(rule.dimension, 1) > 0
        ]

    @property
    def acting(self) -> dict[str, Rule]:
        """The rules that have a weight or a veto."""
        return {name: rule for name, rule in self.rules.items() if rule.acts}

    @property
    def rolls_up(self) -> bool:
        """Whether the scorecard is one for whole sessions."""
        return any(rule.level or rule.aggregate != "mean" for rule in self.rules.values())

    @model_validator(mode="before")
    @classmethod
    def _name_kinds(cls, given: dict[str, Any]) -> dict[str, Any]:
        listed = given.get("rules", {})
        if not isinstance(listed, Mapping):
            return given
        inherited: dict[str, Any] = {}
        if given.get("extends") == "default":
            names = [name for name in (*IRIS_RULES, *KINDS) if name in KINDS]
            inherited = {name: {} for name in names if KINDS[name].default}
        rules = inherited | dict(listed)
        for name, rule in rules.items():
            if isinstance(rule, Mapping):
                built_in = name in inherited or name in IRIS_RULES
                rules[name] = {"kind": name if built_in else "column", **rule}
                if rules[name]["kind"] == "column":
                    rules[name].setdefault("column", name)
                definition = KINDS.get(str(rules[name]["kind"]))
                if definition and definition.complete and isinstance(rule.get("options", {}), dict):
                    rules[name] = definition.complete(name, {"options": {}} | rules[name])
        return given | {"rules": rules}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.rules:
            raise InputError('there are no rules. List some, or set extends = "default".')
        used = dict.fromkeys(rule.dimension for rule in self.rules.values())
        for dimension in self.dimensions:
            # Columns added with --score go into "other", so its weight may wait for them.
            if dimension not in used and dimension != "other":
                raise InputError(
                    f"no rule is in the dimension {dimension!r}. {nearest(dimension, used)}"
                )
        if not self.counted:
            raise InputError("all weights are 0, so there is no score. Give a rule some weight.")
        for name in self.counted:
            dimension = self.rules[name].dimension
            if self.dimensions and dimension not in self.dimensions:
                raise InputError(
                    f"the rule {name!r} counts, but its dimension {dimension!r} has no weight. "
                    f"Add `{dimension} = 0.2`, say, under [dimensions], or give the rule "
                    "another dimension."
                )
        return self

    def _warn_of_changed_rules(self, source: str) -> None:
        for name, rule in self.rules.items():
            if rule.version != rule.definition.version:
                warn(
                    f"{source} was made with version {rule.version} of the rule {name!r}, and "
                    f"this release measures by version {rule.definition.version}. Check it again."
                )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scorecard) and self.to_dict() == other.to_dict()

    def __str__(self) -> str:
        return repr(self)

    def _parts(self) -> list[Part]:
        acting = self.acting
        rows = [
            {"rule": name, "dimension": rule.dimension, "weight": f"{rule.weight:g}"}
            | {"passes at": rule.condition, "scores 0 to 1": rule.slope}
            | {"critical": "yes" * rule.critical}
            | {"level": rule.level or "", "scale": rule.scale or ""}
            | {"aggregate": rule.aggregate * (rule.aggregate != "mean")}
            for name, rule in acting.items()
        ]
        table = pd.DataFrame(rows)
        parts: list[Part] = [
            f"Scorecard {self.name!r}: a {'session' if self.rolls_up else 'row'} passes at a score "
            f"of {self.threshold:g} or more, unless a critical rule fires.",
            table.loc[:, (table != "").any()],
        ]
        if self.rolls_up or self.bands != Bands():
            parts.append(f"Bands: {self.bands}.")
        if self.dimensions:
            weights = (f"{name} {weight:g}" for name, weight in self.dimensions.items())
            parts.append(f"Dimension weights: {', '.join(weights)}.")
        if idle := len(self.rules) - len(acting):
            parts.append(f"Rules at weight 0, measured but not counted: {idle}.")
        return parts
