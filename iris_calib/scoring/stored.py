"""Measurements in a Parquet file, so that tuning needs neither the texts nor a second run."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from os import PathLike as OsPath
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from iris_calib.data.table import TEXTS, Source
from iris_calib.errors import InputError, check_format
from iris_calib.files import PathLike, protect, replacing
from iris_calib.scoring.measurements import Measurements
from iris_calib.scoring.rule import Rule
from iris_calib.scoring.scorecard import Scorecard

FORMAT = 1
MARK = b"iris_calib.measurements"
PARTS = ("table", "values", "skips", "failed")


def save(runs: Measurements, path: PathLike) -> None:
    protect(path, runs.source.path)
    texts = [name for name in TEXTS if name in runs.table]
    table = runs.table.drop(columns=texts)
    # Cells of mixed types have no Parquet type. They serve only as slices, so text will do.
    table = table.astype(dict.fromkeys(table.columns[table.dtypes == "object"], "str"))
    parts = [getattr(runs._with(table=table), part).add_prefix(f"{part}/") for part in PARTS]
    frame = pd.concat([runs.keys.rename("key"), *parts], axis=1)
    about = {
        "format": FORMAT,
        "scorecard": runs.scorecard.to_dict(),
        "assumed": {
            name: sorted({"ramp", "threshold"} - rule.model_fields_set)
            for name, rule in runs.scorecard.rules.items()
            if rule.assumes_unit_range
        },
        "source": asdict(runs.source)
        | {"path": None, "texts_dropped": bool(texts) or runs.source.texts_dropped},
    }
    arrow = pa.Table.from_pandas(frame)
    arrow = arrow.replace_schema_metadata(arrow.schema.metadata | {MARK: json.dumps(about)})
    with replacing(path) as draft:
        pq.write_table(arrow, draft, compression="zstd")


def holds_measurements(data: object) -> bool:
    if not isinstance(data, str | OsPath) or not Path(data).expanduser().is_file():
        return False
    try:
        return MARK in (pq.read_schema(Path(data).expanduser()).metadata or {})
    except (pa.ArrowException, OSError):
        return False  # Not Parquet. The readers say what is wrong with it, if anything.


def load(path: PathLike) -> Measurements:
    file = Path(path).expanduser()
    try:
        arrow = pq.read_table(file)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged: {error}. Measure and save it again.") from error
    about, frame = json.loads(arrow.schema.metadata[MARK]), arrow.to_pandas()
    check_format(str(path), about["format"], FORMAT)
    for name, settings in about["assumed"].items():
        for setting in settings:
            del about["scorecard"]["rules"][name][setting]
    card = Scorecard(**about["scorecard"])
    card._warn_of_changed_rules(str(path))

    def part(name: str) -> pd.DataFrame:
        columns = frame.loc[:, frame.columns.str.startswith(f"{name}/")]
        return columns.set_axis(columns.columns.str.removeprefix(f"{name}/"), axis=1)

    source = Source(**{k: tuple(v) if type(v) is list else v for k, v in about["source"].items()})
    parts = {name: part(name) for name in PARTS}
    runs = Measurements(**parts, scorecard=card, source=replace(source, path=str(file)))
    vars(runs)["keys"] = frame["key"]
    return runs


def require_texts(runs: Measurements, rules: Mapping[str, Rule]) -> None:
    for name, rule in rules.items():
        if runs.source.texts_dropped and rule.column is None:
            raise InputError(
                f"{runs.source.path} holds no texts, and the rule {name!r} wasn't measured with "
                "these options. Measure the original data with this scorecard."
            )
