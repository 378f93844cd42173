"""Settings that check themselves, and say what is wrong in the user's terms."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from iris_calib._utils.errors import InputError, nearest
from iris_calib._utils.frozen import frozen


class Strict(BaseModel):
    """A frozen record that refuses unknown keys and bad values with an `InputError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*")
    @classmethod
    def _freeze(cls, value: Any) -> Any:
        return frozen(value)

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as invalid:
            # A misspelt key also leaves the right one missing, so it is the error to show.
            error = min(invalid.errors(), key=lambda found: found["type"] != "extra_forbidden")
            key = ".".join(map(str, error["loc"]))
            if error["type"] == "extra_forbidden":
                message = f"unknown key {key!r}. {nearest(key, type(self).model_fields)}"
            elif error["type"] == "missing":
                message = f"{key} is missing."
            elif error["type"] == "value_error":
                message = f"{key}: {error['ctx']['error']}" if key else str(error["ctx"]["error"])
            else:
                message = f"{key} is {error['input']!r}. {error['msg'].replace('Input', 'It')}."
            raise InputError(message) from None
