"""Labels from a separate file, joined to the data by id."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from iris_calib._utils.display import listed
from iris_calib._utils.errors import InputError, warn
from iris_calib.data.identity import ids
from iris_calib.data.long_form import rater_column
from iris_calib.data.parsing import texts
from iris_calib.data.ratings import mean_grade
from iris_calib.data.table import (
    CHAT_PARTS,
    EARLIER,
    RATING,
    RATING_SOURCE,
    Table,
    holds_labels,
    holds_ratings,
    whole,
)
from iris_calib.data.tidying import majority


class LabelJoin:
    """A label file's rows by id. `join` each batch of the data, then `report`."""

    def __init__(self, batches: Iterable[Table]) -> None:
        table = whole(batches)
        self.source, frame = table.source, table.frame
        frame = frame.loc[:, ~frame.columns.str.startswith((RATING_SOURCE, EARLIER, *CHAT_PARTS))]
        where = self.source.name
        # Labels of whole sessions are joined to each of a session's rows.
        self.by_session = "id" not in frame and "session" in frame
        if self.by_session:
            frame = frame.assign(id=frame["session"])
        if "id" not in frame:
            raise InputError(
                f"{where} has no id column to join by. "
                "Name it with --column id=NAME (in Python, columns=)."
            )
        if not any(holds_labels(name) and name != "picked" for name in frame):
            raise InputError(
                f"{where} has no label column. "
                "Name it with --column label=NAME (in Python, columns=)."
            )
        # The judges' scores in a Langfuse export are wanted as much as its labels.
        wanted = [name for name in frame if holds_labels(name) or name in self.source.scores]
        frame = frame.dropna(subset=wanted, how="all")
        if (nameless := frame["id"].isna()).any():
            raise InputError(f"{where}, data row {nameless.idxmax() + 1}: a label with no id.")
        rater = rater_column(frame)
        wide = any(name.startswith(("rater.", f"{RATING}.")) for name in frame)
        if rater and ("label" in frame or RATING in frame) and not wide:
            self.frame = self._by_rater(frame, wanted, texts.names(frame[rater], where))
        else:
            self.frame = self._once(frame[wanted], [frame["id"]])
        self.met: Counter[str] = Counter()
        self.sessions: set[str] = set()
        self.overruled = 0

    def _once(self, frame: pd.DataFrame, keys: list[pd.Series]) -> pd.DataFrame:
        groups = frame.groupby(keys, sort=False)
        sizes = groups.size()
        differ = groups.nunique() > 1
        # Grades that give the same label don't clash: their mean stands.
        graded = list(filter(holds_ratings, frame))
        if "label" in frame:
            differ[graded] = False
        if (clashing := differ.any(axis=1)).any():
            raise InputError(
                f"{self.source.name} has duplicate ids with different labels: "
                f"{_some(clashing.index[clashing].get_level_values(0))}. "
                "Keep one row for each, or say whose each is in a column named rater."
            )
        if (sizes > 1).any():
            repeated = _some(sizes.index[sizes > 1].get_level_values(0))
            warn(f"{self.source.name} has duplicate ids, whose labels agree: {repeated}.")
        return groups.first().assign(**groups[graded].mean().round(9))

    def _by_rater(self, frame: pd.DataFrame, wanted: list[str], raters: pd.Series) -> pd.DataFrame:
        each = self._once(frame[wanted], [frame["id"], raters.fillna("unnamed")])
        joined = each.groupby(level=0).first()
        for name in each.select_dtypes("boolean"):
            joined[name] = majority(votes for _, votes in each[name].unstack().items())
        if RATING in each:
            grades = each[RATING].unstack().add_prefix(f"{RATING}.")
            joined = joined.join(grades).assign(**{RATING: mean_grade(grades[n] for n in grades)})
        if "label" in each:
            joined = joined.join(each["label"].unstack().add_prefix("rater."))
        return joined

    def join(self, table: Table) -> Table:
        frame = table.frame
        keys = ids(frame)
        if "session" in frame:
            # In data with sessions but no ids, the ids are far likelier sessions than row numbers.
            own = keys.isin(self.frame.index) & ("id" in frame and not self.by_session)
            self.sessions.update(frame["session"][~own].dropna().unique())
            keys = keys.where(own, frame["session"])
        elif self.by_session:
            raise InputError(
                f"{self.source.name} labels sessions, and {table.source.name} has none."
            )
        self.numbered = "id" not in frame and "session" not in frame
        self.met.update(keys[keys.isin(self.frame.index)].value_counts().to_dict())
        found = self.frame.reindex(keys).set_axis(frame.index)
        if "label" in frame and "label" in found:
            self.overruled += int((frame["label"] != found["label"]).sum())
        frame = frame.assign(
            **{
                name: column.fillna(frame[name]) if name in frame else column
                for name, column in found.items()
            }
        )
        if "picked" in frame:
            frame["picked"] = frame["picked"].fillna("random")
        ours, theirs = table.source, self.source
        source = replace(
            ours,
            scores=tuple(dict.fromkeys(ours.scores + theirs.scores)),
            notes=(
                *ours.notes,
                " ".join([f"Labels joined by id from {theirs.name}.", *theirs.notes]),
            ),
            thresholds=ours.thresholds + theirs.thresholds,
            firings_only=ours.firings_only + theirs.firings_only,
            lower_is_better=ours.lower_is_better + theirs.lower_is_better,
            rating_sign=theirs.rating_sign,
        )
        return Table(frame, source)

    def report(self, data: str) -> None:
        where = self.source.name
        unmatched = [name for name in self.frame.index if name not in self.met]
        if unmatched and not self.met:
            raise InputError(
                f"No id in {where} matches a row of {data}: {_some(unmatched)}. "
                "Name the column that they share with --column id=NAME (in Python, columns=)."
            )
        if self.numbered:
            warn(f"{data} has no id column, so the ids in {where} are taken as row numbers from 1.")
        if unmatched:
            warn(f"{where} has unmatched ids, which are in no row of {data}: {_some(unmatched)}.")
        if repeated := [
            name for name, count in self.met.items() if count > 1 and name not in self.sessions
        ]:
            warn(f"{data} has duplicate ids, whose rows all get the same label: {_some(repeated)}.")
        if self.overruled:
            warn(f"{where} replaces a different label of {data} on {self.overruled} of its rows.")


def _some(names: Iterable[str]) -> str:
    return listed([repr(name) for name in dict.fromkeys(names)])
