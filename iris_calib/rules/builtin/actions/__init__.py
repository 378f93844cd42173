"""What an agent did, against what it should have done and what it had read."""

from iris_calib.rules.builtin.actions import (  # noqa: F401  # isort: skip
    expected_calls,
    schemas,
    sources,
    obedience,
)
