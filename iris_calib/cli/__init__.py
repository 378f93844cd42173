"""Arguments in, one library call, output. Importing a command's module registers it."""

from iris_calib.cli.app import main

# In the order of a first visit, which is the order that --help lists them in.
from iris_calib.cli import (  # noqa: F401  # isort: skip
    demo,
    lab,
    setup,
    labels,
    accuracy,
    thresholds,
    tune,
    errors,
    score,
    compare,
    rates,
    drift,
    report,
    check,
    rollup,
    export,
)

__all__ = ["main"]
