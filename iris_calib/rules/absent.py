"""A rule that can't run without something that only the caller can give."""

from iris_calib.errors import InputError


class Absent(InputError):
    """An error where the rule bears on the verdict. Elsewhere it is skipped, for `reason`."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason
