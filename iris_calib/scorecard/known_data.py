"""What a scorecard knows of the data that it was made for. None of it is a row's text."""

from iris_calib._utils.strict import Strict
from iris_calib.scorecard.profile import Profile


class KnownData(Strict):
    """The `[data]` table of a scorecard file. A field at its default is left out of the file.

    Attributes:
        columns: The roles that the rules can read and that the data had, such as "context".
        profile: What each rule measured on it.
    """

    columns: tuple[str, ...] = ()
    profile: Profile | None = None
