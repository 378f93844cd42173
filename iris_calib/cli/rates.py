"""The command that watches quality across agents and time."""

from pathlib import Path
from typing import Annotated

import iris_calib as ic
from iris_calib.cli.app import show
from iris_calib.cli.flags import (
    By,
    Confidence,
    Json,
    save_table,
    table_option,
)
from iris_calib.cli.inputs import Inputs, data_command


@data_command
def rates(
    inputs: Inputs,
    by: By = None,
    confidence: Confidence = 0.95,
    output: Annotated[Path | None, table_option("a row per slice")] = None,
    as_json: Json = False,
) -> None:
    """Give scores and pass rates by agent or week, and flag declines and rises."""
    result = ic.rates(inputs.measure(), by=by, confidence=confidence)
    save_table(inputs, result, output)
    show(result, as_json)
