"""The command that sets two scorecards side by side."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import iris_calib as ic
from iris_calib._utils.errors import InputError
from iris_calib.cli.app import show
from iris_calib.cli.flags import (
    Confidence,
    Json,
    save_table,
    table_option,
)
from iris_calib.cli.inputs import Inputs, data_command


@data_command
def compare(
    inputs: Inputs,
    confidence: Confidence = 0.95,
    output: Annotated[Path | None, table_option("the rows that flipped")] = None,
    as_json: Json = False,
) -> None:
    """Compare two scorecards on the same rows. One alone is compared with the default."""
    if len(inputs.scorecards) not in (1, 2):
        raise InputError("Give --scorecard twice, or once to compare it with the default.")
    runs = replace(inputs, scorecards=inputs.scorecards[:-1]).measure()
    second = ic.measure(runs, inputs.scorecards[-1], scores=inputs.scores)
    result = ic.compare(second, runs.scorecard, None, confidence=confidence)
    save_table(inputs, result, output)
    show(result, as_json)
