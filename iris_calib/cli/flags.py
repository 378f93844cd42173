"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from iris_calib.cli.app import say
from iris_calib.cli.inputs import Inputs
from iris_calib.data.io.writing import write_table

Json = Annotated[bool, Option("--json", help="Print one JSON document instead of text.")]
Confidence = Annotated[float, Option(help="The level of the confidence intervals.")]
Seed = Annotated[int, Option(help="The same data and seed give the same result.")]
By = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Slice by a column, or by day, week or month. Repeat to cross."),
]
Exact = Annotated[
    bool, Option("--exact", help="Clopper-Pearson confidence intervals, not Wilson's.")
]
Prevalence = Annotated[
    float | None, Option(help="Also give precision where this share of rows should fire.")
]


def table_option(rows: str) -> Any:
    return Option("--output", "-o", help=f"Also write {rows} as CSV, JSONL or Parquet.")


def save_table(inputs: Inputs, result: Any, output: Path | None) -> None:
    if output:
        inputs.protect(output)
        write_table(result.to_frame(), output)
        say(f"Saved {output}")
