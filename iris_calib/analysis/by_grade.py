"""How a score is spread at each grade."""

import numpy as np
import pandas as pd

from iris_calib.scorecard.measurements import Measurements

# More grades than this, as the means of several raters are, go into bands of about equal size.
MOST_GRADES, BANDS = 11, 5
QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}


def by_grade(runs: Measurements, values: np.ndarray) -> pd.DataFrame:
    """A row per grade as people wrote it, the worst first, with `rows` and the `QUANTILES`."""
    rows = pd.DataFrame({"rating": runs.label_sample.given_ratings(), "value": values}).dropna()
    bands = rows["rating"]
    if bands.nunique() > MOST_GRADES:
        bands = np.ceil(bands.rank(pct=True) * BANDS)
    found = {}
    for _, band in rows.groupby(bands):
        ends = sorted(band["rating"].agg(["min", "max"]) * runs.source.rating_sign)
        name = "–".join(dict.fromkeys(f"{round(end, 2):zg}" for end in ends))
        found[name] = [len(band), *band["value"].quantile(list(QUANTILES.values()))]
    return pd.DataFrame.from_dict(found, orient="index", columns=["rows", *QUANTILES])
