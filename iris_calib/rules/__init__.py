"""A table becomes measurements. Importing a family of rules registers its kinds."""

from importlib import import_module
from pkgutil import iter_modules

for module in iter_modules(__path__):
    import_module(f"{__name__}.{module.name}")
