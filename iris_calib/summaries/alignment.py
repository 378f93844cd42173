"""What `align` tried, and what came of it."""

from collections import Counter

import pandas as pd

from iris_calib._utils.display import Part, counted
from iris_calib.rules.builtin.pii import mask
from iris_calib.summaries.tables import describe_intervals, tabulated, titled
from iris_calib.tuning.aligning.result import Alignment

CANDIDATES = {
    "examples": "labelled examples",
    "rubric": "a revised rubric",
    "both": "a revised rubric and examples",
}
# Of each kind of changed row, how many are listed, and the characters shown of each output.
MOST_ROWS, LONGEST_OUTPUT = 5, 70


def alignment_parts(result: Alignment) -> list[Part]:
    tried = {"as it was": result.before}
    tried |= {f"with {CANDIDATES[name]}": each for name, each in result.candidates.items()}
    if len(result.candidates) > 1:
        tried["the best change, as each fold chose it"] = result.after
    return [
        finding(result),
        *tabulated([{"judge": name, "held-out agreement": each} for name, each in tried.items()]),
        f"{describe_intervals(result.confidence)} Each judge has its own best threshold, placed "
        "without the rows that it is tested on.",
        *titled("Changes to the rubric", [*result.rubric_changes]),
        *titled("Rows fixed and broken", _changed_rows(result)),
        *notes(result),
    ]


def finding(result: Alignment) -> str:
    figures = (
        f"held-out agreement on {counted(result.after.n, 'row')} from {result.before.point} to "
        f"{result.after.point}, a change of {result.gain}."
    )
    if result.kept:
        return f"Kept: {result.rule} now has {CANDIDATES[result.best]}. That takes its {figures}"
    why = "no change clearly helps"
    if result.gain.above(0):
        why = "the prompt that did best on its own fold was no better on all the rows"
    return (
        f"The scorecard stays as it was, since {why}. The best change takes {result.rule}'s "
        f"{figures}"
    )


def notes(result: Alignment) -> list[str]:
    found = [
        f"Dropped {counted(times, 'revision')} of the rubric: {why}."
        for why, times in Counter(result.dropped).items()
    ]
    if left_out := len(result.runs) - result.after.n:
        found.append(
            f"The figures leave out {counted(left_out, 'labelled row')} that the judge couldn't "
            "grade, that weren't picked at random, or whose groups shaped its prompt and left them "
            "no held-out grade."
        )
    if result.kept:
        found += _on_the_scorecard(result)
    return [*found, f"It made {counted(result.calls, 'call')}."]


def _on_the_scorecard(result: Alignment) -> list[str]:
    start, judge = result.runs.scorecard, result.judge
    holds = [f"{result.examples} labelled examples with their notes"] if result.examples else []
    if result.rubric_changes:
        holds.append("a rubric that the model wrote from your rows")
    found = [
        f"The scorecard now holds text: {' and '.join(holds)}. Personal data is masked where it "
        "was recognised. Read it before you share it, or measurements that are saved with it.",
        f"The judge now passes at {judge.condition}.",
    ]
    if start.cascade or {*result.runs.ran, result.rule} & {*start.counted} != {result.rule}:
        found[-1] += " Its part in the score is as it was: `tune` fits that to the new grades."
    if start.review or start.tuned.max_false_pass:
        found.append(
            "Its review band or guarantee was for the old grades, and is gone. A new one takes "
            "labels from groups that the judge wasn't aligned on."
        )
    if start.name in result.scorecard.criteria and result.rule in result.scorecard.rules:
        found.append(f"Only {start.name} uses the new prompt. Elsewhere the judge is as it was.")
    return found


def _changed_rows(result: Alignment) -> list[Part]:
    changed = result.changed
    if changed.empty:
        return []
    fixed = int((changed["change"] == "fixed").sum())
    regraded = changed[changed["before"] != changed["after"]]
    shown = regraded.groupby("change").head(MOST_ROWS).sort_values("change", kind="stable")
    outputs = result.runs.table.loc[shown.index, "output"]
    table = pd.DataFrame(
        {
            "row": shown["row"],
            "change": shown["change"],
            "label": shown["label"].map({True: "accepted", False: "rejected"}),
            **{name: shown[name].map("{:.3g}".format) for name in ("before", "after")},
            "output": [" ".join(mask(text).split())[:LONGEST_OUTPUT] for text in outputs],
        }
    )
    said = f"On held-out rows, the best change fixed {fixed:,} and broke {len(changed) - fixed:,}."
    if same := len(changed) - len(regraded):
        said += f" Of those, {same:,} kept their grades, and only the threshold differs."
    if len(shown) < len(regraded):
        said += f" Here are {len(shown)} of the result's `changed` rows."
    return [said, table.replace({"after": {"nan": "no grade"}})] if len(table) else [said]
