"""Calibrate an AI agent's quality score against human labels."""

import sys as _sys

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, so that scoring in
# production doesn't wait for scikit-learn and matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"

if "ipykernel" in _sys.modules:
    from iris_calib._utils import notes as _notes

    _notes.show_warnings_as_notes()
