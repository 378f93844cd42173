"""Commands that measure a scorecard against the labels, and fit it to them."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Exit, Option

import iris_calib as ic
from iris_calib._utils.errors import InputError
from iris_calib.cli.app import say
from iris_calib.cli.flags import output_option, table_option
from iris_calib.cli.inputs import Inputs, data_command
from iris_calib.cli.reading import pairs

Output = Annotated[Path | None, output_option("Where to save the scorecard.", "FILE")]
Lock = Annotated[
    list[str] | None,
    Option(metavar="SETTING", help="Leave alone: judge, judge.weight, '*.threshold'."),
]
Bounds = Annotated[
    list[str] | None,
    Option(metavar="SETTING=LOW:HIGH", help="Keep a setting in a range: judge.threshold=1:3."),
]


@data_command("by", "prevalence", "confidence", "exact", "force", "json")
def accuracy(
    inputs: Inputs, output: Annotated[Path | None, table_option("a row per rule")] = None
) -> None:
    """Measure the verdict and each rule against the labels."""
    from iris_calib.data.io.result_tables import RULES

    inputs.check_table(output, RULES)
    result = inputs.call(ic.accuracy, inputs.measure())
    inputs.save_table(result, output, RULES)
    inputs.show(result)


@data_command("confidence", "seed", "force", "json")
def thresholds(
    inputs: Inputs,
    output: Output = None,
    min_precision: Annotated[
        float | None,
        Option(metavar="SHARE", help="Take the most recall that shows this precision."),
    ] = None,
    min_recall: Annotated[
        float | None,
        Option(metavar="SHARE", help="Take the most precision that shows this recall."),
    ] = None,
    lock: Lock = None,
    bound: Bounds = None,
    unlock: Annotated[
        list[str] | None,
        Option(
            metavar="RULE", help="Let a critical rule or a step move, whatever the verdict does."
        ),
    ] = None,
) -> None:
    """Find where to cut each rule or judge. The figures are from unseen rows."""
    inputs.check_scorecard(output)
    found = inputs.call(ic.thresholds, bounds=_ranges(bound), **inputs.arguments())
    inputs.say_notes(found.runs)
    if output:
        inputs.save_scorecard(found.scorecard, output)
    inputs.show(found)
    say(f"Saved {output}" if output else "Add -o FILE to save the scorecard.")


@data_command("confidence", "seed", "force", "json")
def tune(
    inputs: Inputs,
    output: Output = None,
    goal: Annotated[
        Literal["agreement", "balanced", "ranking"] | None,
        Option(
            help="'balanced' gives accepted and rejected rows an equal say. 'ranking' orders rows "
            "as the ratings do. By default 'agreement', or 'balanced' if a class is under a tenth."
        ),
    ] = None,
    false_pass_cost: Annotated[
        float, Option(help="How many false fails one false pass is worth.")
    ] = 1,
    max_false_pass: Annotated[
        float | None,
        Option(help="Certify this limit, such as 0.05, or decline with exit status 1."),
    ] = None,
    max_error: Annotated[
        float | None,
        Option(metavar="SHARE", help="Add a review band that certifies this error on the rest."),
    ] = None,
    review_share: Annotated[
        float | None,
        Option(metavar="SHARE", help="Send this much to review, and certify the error left."),
    ] = None,
    defer: Annotated[
        str | None, Option(metavar="RULE", help="Consult it only where the others are unsure.")
    ] = None,
    defer_share: Annotated[
        float | None, Option(metavar="SHARE", help="On how many of the rows. By default 0.3.")
    ] = None,
    lock: Lock = None,
    bound: Bounds = None,
    unlock: Annotated[
        list[str] | None, Option(metavar="RULE", help="Let this critical rule's threshold move.")
    ] = None,
    only: Annotated[
        Literal["weights", "thresholds"] | None, Option(help="Tune only these.")
    ] = None,
    max_rules: Annotated[int | None, Option(help="The most rules that may count.")] = None,
    without: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Production won't have it: do without, and show the cost."),
    ] = None,
    learn: Annotated[
        bool, Option(help="Learn a rule from the texts, and keep it if it clearly helps.")
    ] = True,
    explain: Annotated[
        bool,
        Option("--explain", help="Add stability, each rule's worth and a learning curve. Slower."),
    ] = False,
) -> None:
    """Fit weights and thresholds to the labels. The figures are from unseen rows."""
    from iris_calib.tuning.guarantees.bound import Bound
    from iris_calib.tuning.measuring import rows_to_tune
    from iris_calib.tuning.plan import Plan

    inputs.check_scorecard(output)
    bounds = _ranges(bound)
    # Bad options are refused before the rules run, since a judge costs money.
    aim, seed, confidence = goal or "agreement", inputs.flags["seed"], inputs.flags["confidence"]
    Bound(max_false_pass, max_error, review_share).suits(aim, defer)
    settings = lock or (), bounds, only, max_rules, aim, false_pass_cost, seed, unlock or ()
    plan = Plan(*settings, confidence, defer_share=defer_share or 0)
    given: dict[str, Any] = {"scorecard": None} | inputs.arguments()
    runs = rows_to_tune(**given, plan=plan, defer=defer)
    inputs.say_notes(runs)
    try:
        fit = inputs.call(ic.tune, runs, bounds=bounds, **inputs.permissions.allowed)
    except ic.NotCertified as declined:
        inputs.show(declined)
        raise Exit(1) from None
    if output:
        inputs.save_scorecard(fit.scorecard, output)
    questions = (fit.stability, fit.drop_costs, fit.learning_curve) if explain else ()
    answers = {question.__name__: question() for question in questions}
    if inputs.flags["json"]:
        inputs.show(fit.to_dict() | answers)
    else:
        print(fit, *answers.values(), sep="\n\n")
    say(f"Saved {output}" if output else "Add -o FILE to save the scorecard.")


@data_command("confidence", "seed", "force", "json")
def align(
    inputs: Inputs,
    output: Output = None,
    rule: Annotated[
        str | None, Option(metavar="NAME", help="The judge, if the scorecard has several.")
    ] = None,
    candidates: Annotated[
        list[str] | None,
        Option(metavar="KIND", help="Try only this: examples, rubric, or both in one prompt."),
    ] = None,
    examples: Annotated[int, Option(help="The most examples in the judge's prompt.")] = 8,
) -> None:
    """Improve a judge's prompt from the labels. The figures are from unseen rows."""
    inputs.check_scorecard(output)
    found = inputs.call(ic.align, announce=say, **inputs.arguments())
    inputs.say_notes(found.runs)
    if output:
        found.scorecard.save(output, force=inputs.force)
    inputs.show(found)
    if output or found.kept:
        say(f"Saved {output}" if output else "Add -o FILE to save the scorecard.")


@data_command("confidence", "seed", "force", "json")
def errors(
    inputs: Inputs,
    output: Output = None,
    disagreements: Annotated[
        Path | None,
        Option(help="Write each wrong verdict, with reasons and notes, as CSV, JSONL or Parquet."),
    ] = None,
) -> None:
    """Find where the verdict goes wrong, and the phrases and unused columns that would help."""
    from iris_calib._utils.display import listed
    from iris_calib.data.io.result_tables import DISAGREEMENTS
    from iris_calib.data.io.writing import write_table

    inputs.check_scorecard(output)
    inputs.check_table(disagreements, DISAGREEMENTS)
    whole = replace(inputs, criterion=None).measure()  # -o saves every criterion.
    found = inputs.call(ic.errors, whole, criterion=inputs.criterion)
    added = [f"{rule} (to {name})" for name, own in found.criteria.items() for rule in own.added]
    added = [*found.added, *added]
    if output:
        found.scorecard.save(output, force=inputs.force)
    inputs.show(found)
    if disagreements:
        write_table(found.disagreements, disagreements)
        say(f"Saved {disagreements}")
    elif len(found.disagreements):
        say("Add --disagreements FILE to write every wrong verdict, with reasons and notes.")
    if output:
        say(f"Saved {output}, with {listed(added) or 'no rule'} added.")
    elif added:
        say("Add -o FILE to save the scorecard with the rules that clearly help.")


@data_command("confidence", "seed", "force", "json")
def bands(
    inputs: Inputs,
    output: Annotated[Path | None, output_option("Save the scorecard with its new bands.")] = None,
    green: Annotated[float, Option(help="Green is accepted at least this often.")] = 0.8,
    red: Annotated[float, Option(help="Red is accepted at most this often.")] = 0.2,
) -> None:
    """Place the red, orange and green bands by the labels."""
    inputs.check_scorecard(output)
    fit = inputs.call(ic.tune_bands, inputs.measure())
    if output:
        inputs.save_scorecard(fit.scorecard, output)
        say(f"Saved {output}")
    inputs.show(fit)


def _ranges(bounds: list[str] | None) -> dict[str, tuple[float, float]]:
    return {name: _range(text) for name, text in pairs("--bound", bounds).items()}


def _range(text: str) -> tuple[float, float]:
    try:
        low, high = text.split(":")
        return float(low or "-inf"), float(high or "inf")
    except ValueError:
        raise InputError(f"--bound takes a range such as 1:3, 1: or :3, not {text!r}.") from None
