"""The workbench. `state`, `labels`, `queue`, `check` and `evidence` hold no widgets."""

from iris_calib.views.workbench.bench import Workbench

__all__ = ["Workbench"]
