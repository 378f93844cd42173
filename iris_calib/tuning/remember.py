"""Recording in a scorecard the data that it was calibrated on."""

from iris_calib.data.table import TEXTS, USAGE
from iris_calib.scorecard.known_data import KnownData
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.scorecard import Scorecard
from iris_calib.tuning.profiling import profile_of


def remember_data(card: Scorecard, runs: Measurements) -> Scorecard:
    """The scorecard, knowing these rows. Give all of them, and not only the labelled ones."""
    columns = [role for role in (*TEXTS, *USAGE) if role in runs.table]
    return card.replace(data=KnownData(columns=columns, profile=profile_of(runs, card)))
