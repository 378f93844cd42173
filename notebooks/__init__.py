"""The notebooks, installed with the package so that `iris-calib lab` can hand them out."""

import json
from importlib.resources import files
from pathlib import Path

from iris_calib._utils.errors import InputError
from iris_calib._utils.files import write_text
from iris_calib.data.reading import read_batches

EXAMPLE = 'DATA = "dataset:support"'


def copy_to(folder: Path, data: str | None = None) -> dict[Path, bool]:
    """Copy each notebook that the folder lacks, set to read `data`. Tells which are new."""
    if data is not None and data.startswith("dataset:"):
        next(read_batches(data))
    elif data is not None and not Path(data).expanduser().exists():
        raise InputError(f"{data} doesn't exist. Check the path.")
    copied = {}
    for source in sorted(files(__name__).iterdir(), key=lambda file: file.name):
        if source.name.endswith(".ipynb"):
            target = folder / source.name
            copied[target] = not target.exists()
            if copied[target]:
                text = source.read_text("utf-8")
                write_text(target, text if data is None else _reading(text, data))
    return copied


def _reading(text: str, data: str) -> str:
    notebook = json.loads(text)
    code = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    if not any(EXAMPLE in line for cell in code for line in cell["source"]):
        return text
    for cell in code:
        # The saved outputs are the example's, and would pass for the user's own results.
        source = [line.replace(EXAMPLE, f"DATA = {data!r}") for line in cell["source"]]
        cell.update(source=source, outputs=[], execution_count=None)
    return json.dumps(notebook, indent=1) + "\n"
