"""One line of a scorecard: what measures, and how its number is judged."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, StrictInt, model_validator

from iris_calib._utils.errors import InputError, nearest, too_deep
from iris_calib._utils.strict import Strict
from iris_calib.rules.batch import Batch
from iris_calib.rules.judge.rule import SENDS_ROWS
from iris_calib.rules.kind import KINDS, Absent, Direction, Kind, Measured, Ramp
from iris_calib.rules.learned.familiarity import FAMILIARITY
from iris_calib.scorecard.scales import Scale, on_scale
from iris_calib.stats.estimate import EXACT
from iris_calib.stats.rounding import rounded

# Strict, or `weight = true` would be 1 and `threshold = "1_0"` would be 10.
# Adding 0 drops the sign of -0, which a saved file would lose.
Number = Annotated[
    float,
    Field(strict=True),
    BeforeValidator(lambda given: float(str(given)) if isinstance(given, np.floating) else given),
    AfterValidator(lambda number: number + 0.0),
]
Weight = Annotated[Number, Field(ge=0)]
# The kinds that read a score which came with the data, from the rule's `column`.
COLUMN_KINDS = ("column", "words", "choice")
# The settings that tuning may change, and that may differ between folds or criteria.
TUNABLE = {"weight", "threshold", "direction", "ramp", "critical", "required"}


def at_least(values: np.ndarray, threshold: float | np.ndarray) -> np.ndarray:
    """The one comparison behind every verdict: a tie passes, also after rounding error."""
    return values >= threshold - 1e-12 * np.abs(threshold)


def _inherited(setting: str) -> Callable[[dict[str, Any]], Any]:
    return lambda rule: getattr(KINDS[rule["kind"]], setting)


def _derived_ramp(rule: dict[str, Any]) -> Ramp:
    derive = KINDS[rule["kind"]].ramp
    low, high = sorted(map(float, derive(rule["threshold"]) if derive else (0, 1)))
    return (low, high) if rule["direction"] == "higher" else (high, low)


class Rule(Strict):
    """A rule's settings. Those that aren't given come from its kind."""

    kind: str
    column: str | None = None
    level: Literal["session", "trace", "span"] | None = None
    scale: Scale | None = None
    aggregate: Literal["mean", "minimum", "maximum"] = "mean"
    dimension: str = Field(default_factory=_inherited("dimension"), min_length=1)
    weight: Weight = Field(default_factory=_inherited("weight"))
    threshold: Number = Field(default_factory=_inherited("threshold"))
    direction: Direction = Field(default_factory=_inherited("direction"))
    ramp: tuple[Number, Number] = Field(default_factory=_derived_ramp)
    critical: StrictBool = Field(default_factory=_inherited("critical"))
    # Which missing values can leave a row undecided: all if True, none if False, and if None
    # those where the rule failed to run.
    required: StrictBool | None = None
    version: StrictInt = Field(default_factory=_inherited("version"))
    options: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _complete_options(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise InputError("a rule is a table of settings, such as {weight = 2}.")
        kind, options = given.get("kind"), given.get("options", {})
        if not isinstance(kind, str) or kind not in KINDS:
            raise InputError(f"unknown kind {kind!r}. {nearest(str(kind), KINDS)}")
        ramp = given.get("ramp", (0, 1))
        if not isinstance(ramp, list | tuple | np.ndarray) or len(ramp) != 2:
            raise InputError(f"the ramp is {ramp!r}. It should be two numbers, such as [0, 1].")
        if not isinstance(options, dict):
            return given
        try:
            checked = KINDS[kind].options(**options)
        except InputError as error:
            raise InputError(f"options: {error}") from None
        for key, value in options.items():
            if isinstance(value, bool | str) and type(getattr(checked, key)) in (int, float):
                raise InputError(f"options: {key} is {value!r}. It should be a number.")
        return given | {"options": checked.model_dump(mode="json", exclude_none=True)}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.ramp[1] - self.ramp[0]) * self.sign < 0:
            raise InputError(
                f"the ramp {list(self.ramp)} runs against the direction {self.direction!r}. "
                "A ramp goes from the value that scores 0 to the value that scores 1: "
                "swap its ends, or change the direction."
            )
        if (self.column is None) == (self.kind in COLUMN_KINDS):
            raise InputError(
                '`column` goes with kind = "column", "words" or "choice", and no other.'
            )
        if self.scale and self.kind != "column":
            raise InputError("only a column has a `scale`. Use a ramp instead.")
        # Not 1, because tuning and dragging may shift a ramp partly off the scale.
        if self.scale and max(self.threshold, *self.ramp) > 2:
            raise InputError(
                "a `scale` makes each value 0 to 1, and the threshold and ramp apply to that. "
                "Write 70% as 0.7."
            )
        return self

    @property
    def definition(self) -> Kind:
        return KINDS[self.kind].given(self.options)

    @property
    def sign(self) -> int:
        return 1 if self.direction == "higher" else -1

    @property
    def acts(self) -> bool:
        """Whether the rule bears on a verdict: it has a weight, or a veto."""
        return bool(self.weight or self.critical)

    @property
    def compares(self) -> bool:
        """Whether it is a judge of pairs, and so has no value for an output that comes alone."""
        return self.kind in ("choice", "pairwise_judge")

    @property
    def is_judge(self) -> bool:
        """Whether it asks a language model."""
        return self.definition.permission is SENDS_ROWS

    @property
    def only_watches(self) -> bool:
        """Whether it is there to notice unfamiliar texts, so that no label may shape it."""
        return self.kind == FAMILIARITY and not self.acts

    @property
    def reads(self) -> tuple[str, ...]:
        """The columns that its values depend on, other than its own `column`."""
        needs = sorted(self.definition.inputs, key=lambda column: column != "output")
        return tuple(dict.fromkeys((*needs, *self.definition.uses(self.options))))

    @property
    def relies_on(self) -> tuple[str, ...]:
        """Those of `reads` that it needs to do its job. The others can only excuse a finding."""
        return tuple(column for column in self.reads if column not in self.definition.excuses)

    @property
    def assumes_unit_range(self) -> bool:
        """Whether the ramp is [0, 1] only because nobody gave another."""
        return (
            self.definition.ramp is None
            and self.scale is None
            and "ramp" not in self.model_fields_set
        )

    @property
    def condition(self) -> str:
        return f"{'≥' if self.sign > 0 else '≤'} {self.threshold:{EXACT}}"

    @property
    def slope(self) -> str:
        """The ramp, for reading. Its ends are shown to a ten-thousandth of its width."""
        if not (width := abs(self.ramp[1] - self.ramp[0])):
            return "step"
        return " to ".join(f"{rounded(end, width / 10_000):{EXACT}}" for end in self.ramp)

    def replace(self, **settings: Any) -> "Rule":
        """A copy with other settings. A derived ramp follows them; a written one stays."""
        return Rule(**self.model_dump(exclude_unset=True) | settings)

    def over(self, low: float, high: float) -> "Rule":
        """A copy whose ramp spans this range. A threshold that nobody gave goes to its middle."""
        threshold = self.threshold if "threshold" in self.model_fields_set else (low + high) / 2
        return self.replace(ramp=(low, high)[:: self.sign], threshold=threshold)

    def measures_like(self, other: "Rule") -> bool:
        """Whether the two give the same number for a row."""
        keys = ("kind", "column", "scale", "options")
        return all(getattr(self, key) == getattr(other, key) for key in keys)

    def rolls_like(self, other: "Rule") -> bool:
        """Whether the other's values on spans, traces or sessions will serve for this rule."""
        return self.measures_like(other) and self.level in (None, other.level)

    def measure(self, batch: Batch) -> Measured:
        if self.definition.costly and not batch.allowed.costly:
            return Measured.skipped(len(batch), "not run")
        if self.scale and self.column in batch.frame:
            shares = on_scale(batch.frame[self.column], self.scale, batch.source)
            batch = Batch(pd.DataFrame({self.column: shares}, batch.frame.index), batch.source)
        column = () if self.column is None else (self.column,)
        try:
            return self.definition.measure(batch, *column, **self.options)
        except Absent as absent:
            if self.acts:
                raise
            return Measured.skipped(len(batch), absent.reason)
        except RecursionError:
            raise too_deep(batch.source) from None

    def passes(self, values: np.ndarray) -> np.ndarray:
        if self.direction == "higher":
            return at_least(values, self.threshold)
        return at_least(-values, -self.threshold)

    def scores(self, values: np.ndarray) -> np.ndarray:
        """From 0 to 1, and NaN where the rule skipped."""
        zero, one = self.ramp
        if zero == one:
            return np.where(np.isnan(values), np.nan, self.passes(values))
        shares = (values - zero) / (one - zero) if zero < one else (zero - values) / (zero - one)
        return shares.clip(0.0, 1.0, out=shares)
