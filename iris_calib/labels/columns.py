"""The table's columns for each question: the overall label, a rule's label, or the rating."""

import numpy as np
import pandas as pd

from iris_calib.data.table import RATING


def label_column(rule: str | None = None) -> str:
    """The column of the overall label, or of the labels for one rule's own job."""
    return "label" if rule is None else f"label.{rule}"


def picked_column(column: str) -> str:
    """The column that says how a question's rows were picked, where not as `picked` says."""
    return f"picked.{column}"


def rater_column(column: str, rater: str) -> str | None:
    """The column of one rater's answers. A rule's labels have none."""
    return {"label": f"rater.{rater}", RATING: f"{RATING}.{rater}"}.get(column)


def targeted_rows(table: pd.DataFrame, column: str = "label") -> np.ndarray:
    """The rows that weren't picked at random for a question."""
    picked = table.get(picked_column(column), table.get("picked"))
    if picked is None:
        return np.zeros(len(table), bool)
    return (picked == "targeted").to_numpy(bool, na_value=False)
