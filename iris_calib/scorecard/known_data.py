"""What a scorecard knows of the data that it was made for. None of it is a row's text."""

from pydantic import Field, StrictBool

from iris_calib._utils.strict import Strict
from iris_calib.data.remembered import Remembered
from iris_calib.labels.sampling import Draw
from iris_calib.scorecard.profile import Profile


class KnownData(Strict):
    """The `[data]` table of a scorecard file. A field at its default is left out of the file.

    Attributes:
        columns: What the rules read and the data had, such as "context", with its name there.
        reading: How the data was read.
        sessions: Whether its rows were rolled up to sessions.
        without: The columns that production won't have, which tuning does without.
        sampling: How its labels were drawn, if only within classes.
        profile: What each rule measured on it.
    """

    columns: dict[str, str] = Field(default={})
    reading: Remembered = Remembered()
    sessions: StrictBool = False
    without: tuple[str, ...] = ()
    sampling: Draw | None = None
    profile: Profile | None = None
