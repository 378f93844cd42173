"""JupyterLab, with the notebooks ready."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context

from iris_calib.cli.app import app, say


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def lab(
    context: Context,
    data: Annotated[
        str | None, Argument(metavar="[DATA]", help="A file or dataset:NAME for the notebooks.")
    ] = None,
) -> None:
    """Open the notebooks and the workbench in JupyterLab.

    They are copied here, and any that exist are kept. Other options go to JupyterLab, such as
    --port=8890 or --no-browser.
    """
    from jupyterlab.labapp import LabApp

    from iris_calib.notebooks import copy_to

    options = list(context.args)
    if data is not None and data.startswith("-"):
        options.insert(0, data)
        data = None
    copied = copy_to(Path(), data)
    for path, is_new in copied.items():
        say(f"Copied {path}" if is_new else f"Kept your {path}")
    first = next(iter(copied))
    if data is not None and not copied[first]:
        say(f"To use {data} in a notebook that was kept, change its DATA line.")
    LabApp.launch_instance(argv=[str(first), *options])
