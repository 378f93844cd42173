"""What is particular to tuning on pairs: the options that it takes, and what it hands back."""

from dataclasses import dataclass, replace
from typing import Any

from iris_calib._utils.errors import InputError
from iris_calib._utils.options import option
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.pairs import Pairs, for_single_outputs
from iris_calib.stats.agreement import VerdictSummary
from iris_calib.stats.estimate import Estimate, figures_of
from iris_calib.stats.preferences import PreferenceSummary
from iris_calib.tuning.guarantees.bound import Bound
from iris_calib.tuning.plan import Plan
from iris_calib.tuning.result import Fit

# The keys of `Fit.to_dict` that are about verdicts alone.
OF_VERDICTS = ("tuning_counts", "guarantee", "review", "cascade", "ties")


def plan_for(runs: Measurements, plan: Plan, bound: Bound) -> Plan:
    """For pairs, the plan that fits their preferences. It refuses what only verdicts allow."""
    if not isinstance(runs, Pairs):
        if plan.goal == "preference":
            raise InputError(
                f"{runs.source.name} holds no pairs, and so no preferences. Name the two outputs "
                f"with {option('--column output_a=NAME')} and {option('--column output_b=NAME')}."
            )
        return plan
    asked = {
        f"The goal {plan.goal!r}": plan.goal not in ("agreement", "preference"),
        "A guarantee or a review band": bound.asked,
        "A scorecard with criteria": runs.scorecard.criteria,
        "A cost of false passes": plan.false_pass_cost != 1 and not runs.outputs.labels.count(),
    }
    for what in filter(asked.get, asked):
        raise for_single_outputs(runs.source, what)
    # Estimates find each output's pair by the index.
    pairs = runs.take(~runs.table.index.duplicated())
    return replace(plan, goal="preference", pairs=pairs)


@dataclass(frozen=True, repr=False, eq=False)
class PreferenceFit(Fit):
    """What `tune` returns for pairs: a `Fit` whose figures are about people's preferences.

    Example:
        >>> frame = pd.DataFrame({"errors_a": range(40), "errors_b": range(40, 0, -1)})
        >>> frame["preference"] = ["a"] * 20 + ["tie"] + ["b"] * 19
        >>> fit = ic.tune(frame, ic.Scorecard(rules={"errors": {"ramp": [0, 40]}}))
        >>> fit.scorecard.rules["errors"].direction, fit.held_out.agreement.value
        ('lower', 1.0)
    """

    @property
    def held_out(self) -> PreferenceSummary:  # type: ignore[override]
        """How the whole procedure did out of fold, on groups that it hadn't seen."""
        return self.validation.summary

    @property
    def baselines(self) -> dict[str, PreferenceSummary]:  # type: ignore[override]
        """The same for the `start`, the `longer` reply, and the `best_rule` or judge alone."""
        return self.validation.baseline_summaries

    @property
    def differences(self) -> dict[str, Estimate]:
        """How far the tuned scorecard is ahead of each baseline, in agreement."""
        return self.validation.leads

    @property
    def attained(self) -> Estimate:
        """The held-out agreement."""
        return self.held_out.agreement

    @property
    def verdict(self) -> VerdictSummary | None:
        """How single outputs' verdicts agree with `label_a` and `label_b`, out of fold."""
        return self.verdict_summary if len(self.verdicts.runs) else None

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        figures = {key: each for key, each in super().to_dict().items() if key not in OF_VERDICTS}
        figures["baselines"] = self.validation.baselines_to_dict()
        return figures | figures_of(self, "verdict") | figures_of(self.scorecard, "uncalibrated")
