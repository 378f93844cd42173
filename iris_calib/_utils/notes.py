"""Warnings in a notebook: a plain note, and not a red box with a source path."""

import warnings
from html import escape
from typing import Any

from iris_calib._utils.errors import CalibrationWarning

STYLE = (
    "max-width: 60em; margin: 2px 0; padding: 4px 10px; white-space: pre-line; "
    "border-left: 3px solid #e69f00; background: #8881"
)


def show_warnings_as_notes() -> None:
    """Filters and `catch_warnings` work as before, and other packages' warnings look as before."""
    from IPython import get_ipython
    from IPython.display import display

    if not hasattr(shell := get_ipython(), "kernel"):
        return
    usual, shown_in = warnings.showwarning, dict[str, int]()

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if not issubclass(category, CalibrationWarning):
            usual(message, category, *place, **more)
        elif shown_in.get(text := str(message)) != shell.execution_count:
            shown_in[text] = shell.execution_count
            # The classes keep Jupyter from reading a user's dollar signs as mathematics.
            html = f'<p class="tex2jax_ignore mathjax_ignore" style="{STYLE}">{escape(text)}</p>'
            display({"text/html": html, "text/plain": f"Warning: {text}"}, raw=True)

    warnings.showwarning = show
    # Or a cell that is run again would lose its note.
    warnings.filterwarnings("always", category=CalibrationWarning, append=True)
