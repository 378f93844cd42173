"""The scripts that the targets are set against, which lie beside the checkout."""

import sys
from importlib import import_module
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "reference"


def reference(name):
    if not (FOLDER / f"{name}.py").is_file():
        sys.exit(f"This benchmark needs {name}.py in {FOLDER}.")
    sys.dont_write_bytecode = True  # The folder is only to be read.
    if str(FOLDER) not in sys.path:
        sys.path.append(str(FOLDER))
    return import_module(name)


def planted(seed):
    """A simulated world of 12 scores, with a known best scorecard."""
    return reference("planted").World(seed)
