"""Commands that run the rules and write what they found."""

from pathlib import Path
from typing import Annotated

from typer import Option

from iris_calib.cli.app import say
from iris_calib.cli.inputs import Inputs, data_command


@data_command
def measure(
    inputs: Inputs,
    output: Annotated[Path, Option("--output", "-o", help="The Parquet file to write.")],
) -> None:
    """Save the measurements without the texts, for other commands to take as DATA."""
    inputs.protect(output)
    inputs.measure().save(output)
    say(f"Saved {output}")
