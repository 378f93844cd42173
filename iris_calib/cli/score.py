"""Commands that apply a scorecard, or hand it to another tool."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import iris_calib as ic
from iris_calib._utils.errors import InputError
from iris_calib.cli.app import app, say, say_all, show
from iris_calib.cli.flags import Json, output_option
from iris_calib.cli.inputs import Inputs, data_command


@data_command("force", "json")
def score(
    inputs: Inputs,
    output: Annotated[Path, output_option("The .csv, .jsonl or .parquet file to write.")],
    workers: Annotated[
        int | None, Option(help="Cores to use. By default all, or one for small data.")
    ] = None,
    cluster: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="A Dask scheduler, for a folder of Parquet files."),
    ] = None,
) -> None:
    """Write each row's score, verdict and measurements. The data may be larger than memory."""
    from iris_calib.data.io.result_tables import SCORES
    from iris_calib.data.io.writing import check_table

    inputs.protect(output)
    if inputs.sessions:
        check_table(output, SCORES, inputs.force)
        scored = ic.score_file(inputs.measure(), output, cluster=cluster, force=inputs.force)
    else:
        options = inputs.scoring_options
        scored = inputs.call(ic.score_file, inputs.data, scorecard=inputs.scorecard, **options)
        say_all(scored.notes)
    inputs.show(scored)


@data_command("force")
def measure(
    inputs: Inputs, output: Annotated[Path, output_option("The Parquet file to write.")]
) -> None:
    """Save the measurements without the texts. Other commands take them as DATA."""
    from iris_calib.scorecard.measurements_file import check_destination

    inputs.protect(output)
    check_destination(output, inputs.force)
    runs = inputs.measure()
    runs.save(output, force=inputs.force)
    say(f"Saved the measurements of {runs.counted} in {output}.")


@data_command("confidence", "force", "json")
def rollup(
    inputs: Inputs,
    output: Annotated[
        Path | None, output_option("Write a row per session and scorecard: CSV, JSONL, Parquet.")
    ] = None,
    drill_down: Annotated[
        str | None, Option(metavar="SESSION", help="Show this session's steps, not the summary.")
    ] = None,
) -> None:
    """Score whole sessions from their traces and spans. Repeat --scorecard to apply several."""
    from iris_calib.data.io.result_tables import SESSIONS

    if drill_down is not None and inputs.flags["json"]:
        raise InputError("--drill-down prints text. Drop it, or --json.")
    inputs.check_table(output, SESSIONS)
    paths: list[Path | None] = [*inputs.scorecards] or [None]
    cards = filter(None, map(inputs.permissions.scorecard, paths))
    result = ic.score_sessions(inputs.data, *cards, **inputs.scoring_options)
    runs = {scores.scorecard.name: scores.runs for scores in result.scores}
    say_all(result.scores[0].runs.source.notes)
    means = {name: inputs.call(ic.portfolio, each) for name, each in runs.items()}
    if inputs.flags["json"]:
        shown: object = result.to_dict() | {"portfolios": means}
    elif drill_down is not None:
        shown = "\n\n".join(str(ic.drill_down(each, drill_down)) for each in runs.values())
    else:
        shown = "\n\n".join([str(result), *(f"Means by {n!r}\n\n{m}" for n, m in means.items())])
    inputs.save_table(result, output, SESSIONS)
    inputs.show(shown)


@app.command()
def export(
    scorecard: Annotated[Path, Argument(metavar="SCORECARD", help="The scorecard's file.")],
    to: Annotated[Any, Option(metavar="iris|promptfoo", parser=str, help="The tool.")],
    output: Annotated[Path, output_option("The folder to fill.", "DIR")],
    data: Annotated[
        str | None,
        Option(metavar="FILE", help="For Iris: its results, on which to tune its risk cut-off."),
    ] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="Labels for that data, joined by id.")
    ] = None,
    false_pass_cost: Annotated[
        float, Option(help="In that tuning, how many false fails are as bad as a false pass.")
    ] = 1,
    rules: Annotated[
        Path | None, Option(metavar="FILE.py", help="For promptfoo: the Python rules' file.")
    ] = None,
    judge: Annotated[
        bool, Option("--judge", help="For promptfoo: let judge rules send rows to the model.")
    ] = False,
    local_models: Annotated[
        bool, Option("--local-models", help="For promptfoo: let the local model rules run.")
    ] = False,
    force: Annotated[
        bool, Option("--force", "--overwrite", help="Replace files that differ.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a scorecard as configuration for Iris or promptfoo."""
    exported = ic.export(
        scorecard,
        output,
        to=to,
        data=data,
        labels=labels,
        false_pass_cost=false_pass_cost,
        rules=rules,
        judge=judge,
        local_models=local_models,
        force=force,
    )
    show(exported, as_json)
