"""Any result's one table by criterion, and which criteria drive the overall label."""

from collections.abc import Callable, Mapping
from functools import singledispatch
from typing import Any

from iris_calib._utils.display import Part, counted, listed
from iris_calib.analysis.accuracy import Accuracy
from iris_calib.analysis.goal import Goal
from iris_calib.analysis.raters import Raters
from iris_calib.analysis.rates import Rates
from iris_calib.analysis.sample import Sample
from iris_calib.error_analysis.result import Errors
from iris_calib.monitoring.compare import Comparison
from iris_calib.monitoring.drift import Drift
from iris_calib.monitoring.two_runs import RunComparison
from iris_calib.stats.estimate import Estimate
from iris_calib.summaries.replacing import answer_cells
from iris_calib.summaries.tables import slice_heading, tabulated, titled
from iris_calib.tuning.result import Fit


def criteria_parts(result: Any) -> list[Part]:
    """The table under its heading, or nothing for a result without criteria."""
    return titled("Criteria", criteria_table(result))


def criteria_table(result: Any) -> list[Part]:
    if not result.criteria:
        return []
    return tabulated([{"criterion": name} | row for name, row in _rows(result).items()])


def _rows(result: Any) -> dict[str, dict[str, Any]]:
    return {name: row for name, own in with_overall(result).items() if (row := cells(own))}


def plotted_figures(result: Any) -> dict[str, dict[str, Estimate]]:
    """The table's columns of estimates, and the result's `drivers` if it has any."""
    if not getattr(result, "criteria", None):
        return {}
    rows = _rows(result)
    figures = {
        heading: {n: row[heading] for n, row in rows.items() if isinstance(row[heading], Estimate)}
        for heading in next(iter(rows.values()))
    }
    figures["drivers"] = getattr(result, "drivers", {})
    return {heading: column for heading, column in figures.items() if column}


def with_overall(result: Any) -> dict[str, Any]:
    """The result itself, and then its criteria's, by name."""
    return {"(overall)": result} | result.criteria


def by_slice_and_criterion(result: Any, figures: Callable[[Any], Mapping[str, Any]]) -> list[Part]:
    """A row for each slice, and a column for each criterion. `figures` gives one's, by slice."""
    columns = {name: figures(own) for name, own in result.criteria.items()}
    names = dict.fromkeys(name for column in columns.values() for name in column)
    return tabulated(
        [
            {slice_heading(result.by): name} | {c: of.get(name, "") for c, of in columns.items()}
            for name in names
        ]
    )


@singledispatch
def cells(result: object) -> dict[str, Any]:
    """What the table shows of one criterion's result."""
    raise TypeError(f"{type(result).__name__} has no figures by criterion.")


@cells.register
def _accuracy(result: Accuracy) -> dict[str, Any]:
    summary = result.headline
    figures = summary.row if summary.agreement.n else dict.fromkeys(summary.row, "")
    goal = Goal(result.sample)
    more = {"balanced accuracy": result.attained if goal.heading == "balanced accuracy" else ""}
    more["Spearman"] = result.ratings.spearman if result.ratings else ""
    return {"labelled": summary.agreement.n} | figures | more | _note(result.sample)


@cells.register
def _fit(result: Fit) -> dict[str, Any]:
    return {"labelled": result.held_out.agreement.n} | result.held_out.row


@cells.register
def _rates(result: Rates) -> dict[str, Any]:
    rate = result.overall
    corrected = rate.corrected_pass_rate if rate.labelled else ""
    row: dict[str, Any] = {"pass rate": rate.pass_rate, "mean score": rate.mean_score}
    row |= {"undecided": rate.undecided or "", "labelled": rate.labelled or ""}
    return row | {"corrected pass rate": corrected}


@cells.register
def _raters(result: Raters) -> dict[str, Any]:
    if not result.tests:
        return {}
    on_labels = result.alpha if result.shared.any() else ""
    row = {"alpha": on_labels, "on grades": result.ratings.alpha if result.ratings else ""}
    disputed = "" if result.sample.is_implied else len(result.disputed)
    return row | {"disputed": disputed} | answer_cells(result.tests[0])


@cells.register
def _errors(result: Errors) -> dict[str, Any]:
    return {
        "labelled": result.error_rate.n,
        "wrong": result.error_rate,
        "slices": len(result.slices),
        "rules offered": len(result.offers),
        "added": listed([offer.rule for offer in result.offers if offer.added]),
        "gain": result.gain or "",
    } | _note(result.sample)


@cells.register
def _comparison(result: Comparison) -> dict[str, Any]:
    changes, labelled = result.differences, bool(result.rows.any())
    return {
        "agreement, first": result.first.agreement.point if labelled else "",
        "second": result.second.agreement.point if labelled else "",
        "change in agreement": changes["agreement"] if labelled else "",
        "change in pass rate": changes["pass_rate"],
        "flipped": len(result.flipped),
        "note": "optimistic" if result.optimistic else "",
    }


@cells.register
def _run_comparison(result: RunComparison) -> dict[str, Any]:
    rate = result.pass_rate
    return {
        "pass rate, old": rate.old.point,
        "new": rate.new.point,
        "change in pass rate": rate.change,
        "change in mean score": result.mean_score.change,
        "broke": len(result.broke),
        "fixed": len(result.fixed),
    }


@cells.register
def _drift(result: Drift) -> dict[str, Any]:
    known = result.pass_rate_then.value is not None
    return {
        "pass rate, then": result.pass_rate_then.point if known else "",
        "now": result.pass_rate.point,
        "change in pass rate": result.pass_rate_change if known else "",
        "drifted": listed(result.drifted, 3),
    }


def _note(sample: Sample) -> dict[str, str]:
    """What would be a warning, if this criterion were the only one."""
    if not sample.labelled.any():
        return {"note": "no labels"}
    accepted = sample.accepted[sample.labelled]
    flags = {
        "optimistic": sample.only_optimistic,
        "thin": sample.thin(sample.judged),
        "all accepted": accepted.all(),
        "all rejected": not accepted.any(),
        "labels may not be random": sample.representation.warnings,
    }
    return {"note": ", ".join(name for name, applies in flags.items() if applies)}


def driver_parts(drivers: Mapping[str, Estimate], noun: str) -> list[Part]:
    if not drivers:
        return []
    rows = [{"criterion": name, "effect on acceptance": one} for name, one in drivers.items()]
    said = f"No criterion clearly sways whether people accept a {noun} overall."
    if clear := [name for name, effect in drivers.items() if effect.above(0)]:
        points = drivers[clear[0]].point.lstrip("+")
        said = (
            f"The greatest clear effect is that of {clear[0]}: other things being equal, a {noun} "
            f"that people accept on it is {points} more likely to be accepted overall."
        )
    used = counted(max(effect.n for effect in drivers.values()), noun)
    how = (
        f"Each effect compares {noun}s that have the same labels on the other criteria, among the "
        f"{used} with every label. It shows what goes with acceptance, which needn't be its cause."
    )
    return titled("What drives the overall label", [said, *tabulated(rows), how])
