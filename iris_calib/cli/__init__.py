"""Arguments in, one library call, output. Importing a command's module registers it."""

from importlib import import_module
from pkgutil import iter_modules

from iris_calib.cli.app import main

for module in iter_modules(__path__):
    import_module(f"{__name__}.{module.name}")

__all__ = ["main"]
