"""The workbench. `state`, `queue`, `progress` and `check` hold no widgets."""

from iris_calib.views.workbench.bench import Workbench

__all__ = ["Workbench"]
