"""What a user can say about how to read their data."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

import pandas as pd

from iris_calib.files import PathLike


class Reading(TypedDict, total=False):
    """Options for reading data. Each may be left out or None.

    - `columns`: role -> your column, such as {"output": "reply", "rater.kim": "Kim"}.
      An empty name leaves the role unused.
    - `labels`: a file or DataFrame of labels, joined to the data by `id`.
    - `label_file`: labels given in the workbench, if they aren't beside the data.
    - `pass_labels`, `fail_labels`: your own words for the two verdicts.
    - `true_is_bad`: true, yes, 1 or a high rating marks an unacceptable output.
    - `label_cutoff`: labels are ratings, and one of at least this is true.
    - `question`: which question is the verdict, where a labelling tool asked several.
    - `encoding`, `decimal`, `day_first`: settle what a text file leaves ambiguous.
    - `sheet`: the name of a workbook's sheet.
    - `score_columns`: columns that rules read, which no usual name may claim for a role.
    - `as_written`: columns whose percentages and yes/no words stay text, for a rule's scale.
    """

    columns: Mapping[str, str] | None
    labels: PathLike | pd.DataFrame | None
    label_file: PathLike | None
    pass_labels: Sequence[str] | None
    fail_labels: Sequence[str] | None
    true_is_bad: bool | None
    label_cutoff: float | None
    question: str | None
    encoding: str | None
    decimal: str | None
    day_first: bool | None
    sheet: str | None
    score_columns: Sequence[str] | None
    as_written: Sequence[str] | None
