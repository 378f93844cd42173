"""Outputs that decline, or talk of themselves."""

import re

import pyarrow.compute as pc

from iris_calib.rules.batch import Batch, text
from iris_calib.rules.kind import Finding, Measured, kind
from iris_calib.rules.spelling import origins, plain

_UNABLE = (
    r"(?: can ?not| can't| could not| couldn't| won't| will not"
    r"|(?:'m| am| was) (?:unable|not able) to)"
)
_REFUSAL = (
    rf"\b(?:i{_UNABLE} (?:help|assist|provide|answer|find|comply|share|give|determine|say)"
    r"|i (?:do not|don't) (?:know|have (?:enough|any|access|information))"
    r"|i(?:'m| am) not (?:sure|aware))\b"
).replace(" ", r"\s+")
_FINDER = re.compile(_REFUSAL, re.ASCII)


@kind(dimension="completeness", threshold=0, direction="lower", unit="refusals")
def no_refusal(batch: Batch) -> Measured:
    """Phrases that decline to answer, or say that the answer isn't known."""
    output = plain(batch, "output")
    findings = {}
    for row in pc.indices_nonzero(pc.match_substring_regex(output, _REFUSAL)).to_pylist():
        places = origins(text(batch, "output")[row].as_py())
        findings[row] = [
            Finding(int(places[found.start()]), int(places[found.end() - 1]) + 1, "refusal")
            for found in _FINDER.finditer(output[row].as_py())
        ]
    return Measured.counting(findings, len(batch))
