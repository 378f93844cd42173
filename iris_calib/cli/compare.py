"""The command that sets two scorecards, or two runs, side by side."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import iris_calib as ic
from iris_calib._utils.errors import InputError
from iris_calib._utils.files import protect
from iris_calib.cli.app import show
from iris_calib.cli.flags import (
    Confidence,
    Json,
    save_table,
    table_option,
)
from iris_calib.cli.inputs import Inputs, data_command, say_notes
from iris_calib.scoring.rule_selection import remembered_by


@data_command
def compare(
    inputs: Inputs,
    against: Annotated[
        str | None, Option(metavar="OLD", help="An older run, to pair DATA's rows with.")
    ] = None,
    confidence: Confidence = 0.95,
    output: Annotated[Path | None, table_option("the rows that flipped")] = None,
    as_json: Json = False,
) -> None:
    """Compare two scorecards on the same rows, or two runs of the same requests.

    One scorecard alone, without --against, is compared with the default.
    """
    if output:
        protect(output, against)
    if against is not None:
        result: Any = ic.compare(**inputs.unread(against), confidence=confidence)
        if not inputs.sessions:
            say_notes(result.new.runs)
    elif len(inputs.scorecards) in (1, 2):
        second, allowed = ic.Scorecard.load(inputs.scorecards[-1]), inputs.permissions.allowed
        reading = inputs.reading | remembered_by(second)
        runs = replace(inputs, scorecards=inputs.scorecards[:-1], reading=reading).measure()
        result = ic.compare(
            runs, None, second, confidence=confidence, scores=inputs.scores, **allowed
        )
    else:
        raise InputError(
            "Give --against OLD to compare two runs. To compare scorecards, give --scorecard "
            "twice, or once to compare it with the default."
        )
    save_table(inputs, result, output)
    show(result, as_json)
