"""What a JSON report keeps for later, and the change in agreement since then."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from iris_calib._utils.errors import InputError, check_format
from iris_calib._utils.files import PathLike
from iris_calib.analysis.sample import Sample
from iris_calib.scorecard.tuned import hashes
from iris_calib.stats.estimate import Estimate
from iris_calib.stats.intervals import difference, proportion, unpaired_difference

FORMAT = 1


def remembered(sample: Sample) -> dict[str, Any]:
    """Hashes of the labelled rows by outcome, so that a later check can pair its rows with them."""
    keys, right = _outcomes(sample, sample.labelled)
    return {"agreed": " ".join(sorted(keys[right])), "disagreed": " ".join(sorted(keys[~right]))}


def change_since(path: PathLike, sample: Sample, rows: np.ndarray) -> Estimate:
    """Agreement on these rows minus the report's: paired if the report had all of them."""
    before, level, agreed, disagreed, _ = _load(path)
    (keys, right), groups = _outcomes(sample, rows, agreed + disagreed), sample.groups[rows]
    design = sample.design[rows]
    if keys.isin(agreed + disagreed).all():
        return difference(right, keys.isin(agreed), groups, sample.level, weights=design)
    if level != sample.confidence:
        raise InputError(
            f"{path} has {level:.0%} confidence intervals and other rows. Check with "
            f"--confidence {level:g} (in Python: confidence={level:g})."
        )
    return unpaired_difference(proportion(right, groups, sample.level, weights=design), before)


def describe_pairing(path: PathLike, sample: Sample) -> list[str]:
    """What to know where today's labelled rows aren't just those of the report."""
    _, _, agreed, disagreed, _ = _load(path)
    then = {*agreed, *disagreed}
    now = set(_outcomes(sample, sample.labelled, then)[0])
    said = []
    if gone := len(then - now):
        said.append(
            f"Of the baseline's {len(then):,} labelled rows, {gone:,} are gone or have changed."
        )
    if others := len(now - then):
        said.append(
            f"The baseline lacks {others:,} of today's {len(now):,} labelled rows, so the drop "
            "isn't paired: it compares two samples, and counts the rows of both."
        )
    elif gone:
        said.append(f"The drop is of the other {len(now):,} alone.")
    return [" ".join(said)] if said else []


def rules_that_ran(path: PathLike) -> dict[str, float]:
    """The share of the report's labelled rows that each of its rules ran on."""
    return _load(path)[-1]


def _outcomes(
    sample: Sample, rows: np.ndarray, known: Collection[str] = ()
) -> tuple[pd.Index, np.ndarray]:
    """A row goes by its key from an earlier release where only that is `known`."""
    keys = pd.Index(hashes(sample.runs.keys[rows]))
    if known and (before := sample.runs._as_read_before()) is not None:
        old = pd.Index(hashes(before.keys[rows]))
        keys = keys.where(keys.isin(known) | ~old.isin(known), old)
    return keys, (sample.verdicts == sample.accepted)[rows]


def _load(path: PathLike) -> tuple[Estimate, float, list[str], list[str], dict[str, float]]:
    mend = (
        "Write one with: iris-calib report DATA -o report.json "
        '(in Python: ic.report(data).save("report.json")).'
    )
    try:
        report = json.loads(Path(path).expanduser().read_bytes())
        check_format(str(path), report["format"], FORMAT)
        saved, outcomes = report["verdict"]["agreement"], report["outcomes"]
        if saved["value"] is None:
            raise InputError(f"{path} was made without labels, so it has no agreement.")
        value, low, high = (float(saved[key]) for key in ("value", "low", "high"))
        before, level = Estimate(value, low, high, int(saved["n"])), float(report["confidence"])
        rules, counts = report["rules"], ("tp", "fp", "fn", "tn")
        judged = {name: sum(rules[name][count] for count in counts) for name in rules}
        ran = {name: n and n / (n + rules[name]["skipped"]) for name, n in judged.items()}
        return before, level, outcomes["agreed"].split(), outcomes["disagreed"].split(), ran
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Can't read the report {path}: {error.strerror}. {mend}") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} isn't a JSON report. {mend}") from error
