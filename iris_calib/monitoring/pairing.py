"""Which rows of a new run try the same request as which rows of an old one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from iris_calib._utils.errors import InputError
from iris_calib._utils.options import option
from iris_calib.monitoring.loading import hashed
from iris_calib.rows.copies import merge_linked
from iris_calib.rows.matching import Matcher, are_renumbered, is_among, number_kinds
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.verdict import Scores

# Among rows with one key, those that also agree in these are paired first.
DETAILS = (("context", "agent"), ("context",), ("agent",), ())
# Of the smaller run. Different traffic may share a few requests by chance.
LEAST_SHARED = 0.1


@dataclass(frozen=True, eq=False)
class Requests:
    """The old run's requests, numbered from 0. Either run may try one any number of times.

    Attributes:
        old: The request of each old row.
        new: The request of each new row, and -1 where the old run lacks it.
        by: How many new rows each key placed, such as {"id": 150}.
        groups: For each request, its group. Requests that can't be told apart share one.
        alike: For each request, a number that it shares with its copies and with such requests.
    """

    old: np.ndarray
    new: np.ndarray
    by: dict[str, int]
    groups: np.ndarray
    alike: np.ndarray

    def means(self, old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each request's mean value in either run, and NaN where it has none."""
        was, now = (
            pd.Series(values, dtype=float).groupby(requests).mean().reindex(range(len(self.groups)))
            for values, requests in ((old, self.old), (new, self.new))
        )
        return was.to_numpy(), now.to_numpy()

    def partners(self, old: Scores, new: Scores) -> tuple[np.ndarray, np.ndarray]:
        """Old rows, and the new ones that rank as they do among the tries of their request."""
        olds, news = _best_first(old), _best_first(new)
        olds, news = olds[self.old[olds].argsort(kind="stable")], news[self.new[news] >= 0]
        requests, sizes = self.new[news], np.bincount(self.old)
        tries = pd.Series(requests).groupby(requests)
        ranks = ((tries.cumcount() + 0.5) / tries.transform("size")).to_numpy()
        places = (sizes.cumsum() - sizes)[requests] + (ranks * sizes[requests]).astype(int)
        return olds[places], news


def match_requests(old: Scores, new: Scores) -> Requests:
    """Match by id and input together, then what is left by input, then by id."""
    before, after = _coded(_keys(old.runs), _keys(new.runs))
    if not (attempts := _attempts(before, after)):
        raise InputError(_no_key(old.runs, new.runs))
    # Rows that the keys can't tell apart are paired best with best, so that order is no change.
    partners, blocks, by = _match(
        before.iloc[_best_first(old)], after.iloc[_best_first(new)], attempts
    )
    if (shared := sum(by.values())) < LEAST_SHARED * min(len(before), len(after)):
        rows = f"Only {shared:,} of {len(after):,} rows" if shared else "No row"
        raise InputError(
            f"{rows} of {new.runs.source.name} can be paired by {' or '.join(attempts[0])} with a "
            f"row of {old.runs.source.name}. Compare two runs of the same requests. For other "
            "traffic, use drift or rates."
        )
    links = np.append(np.arange(len(before)), partners)
    of_old, of_new = np.split(
        merge_linked(_tries(before, after, attempts[0]), links), [len(before)]
    )
    requests, found = pd.factorize(of_old)
    first = np.unique(requests, return_index=True)[1]
    groups, alike = (
        pd.factorize(merge_linked(merge_linked(requests, blocks), related)[first])[0]
        for related in (old.runs.group_codes, old.runs.identity.items)
    )
    return Requests(requests, pd.Index(found).get_indexer(of_new), by, groups, alike)


def _attempts(old: pd.DataFrame, new: pd.DataFrame) -> list[list[str]]:
    """The keys to match by, the surest first."""
    texts = [name for name in ("input", "context") if name in old]
    if "id" not in old:
        return [["input"]] if "input" in old else []
    contents = (texts[:length] for length in range(1, len(texts) + 1))
    renumbered = any(are_renumbered(new, old[["id", *names]], len(new)) for names in contents)
    if renumbered or _ids_number_tries(old, new):
        return [texts[:1]]
    return [["id", "input"], ["input"], ["id"]] if "input" in old else [["id"]]


def _match(
    old: pd.DataFrame, new: pd.DataFrame, attempts: list[list[str]]
) -> tuple[np.ndarray, np.ndarray, dict[str, int]]:
    """Each new row's old row or -1, a number for the old rows that looked alike, and `by`."""
    matcher, blocks = Matcher(len(new)), np.arange(len(old))
    by: dict[str, int] = {}
    for key in attempts:
        if (matcher.found >= 0).all():
            break
        free = matcher.free(old)
        if key != attempts[0]:  # Blank ids or inputs are alike only if the rest of the key is too.
            free = free[(free[key] >= 0).all(axis=1)]
        details = dict.fromkeys(tuple(old.filter([*key, *names])) for names in DETAILS)
        for names in details:
            paired = matcher.pair(new, free[list(names)])
            blocks[paired.index] = blocks.max() + 1 + number_kinds(paired)
        for names in details:  # The new run may try a request more often.
            matcher.share(new, free[list(names)])
        if count := int((matcher.found >= 0).sum()) - sum(by.values()):
            by[" and ".join(key)] = count
    return matcher.found, blocks, by


def _tries(old: pd.DataFrame, new: pd.DataFrame, key: list[str]) -> np.ndarray:
    """For the old rows and then the new, a number that a request's tries share within a run."""
    # A context that is retrieved anew for each try is no part of the request.
    details = [name for name in DETAILS[0] if name in old and name not in key]
    steady = [name for name in details if is_among(new, old[[key[-1], name]]).mean() > 0.5]
    both = pd.concat([old.assign(run=0), new.assign(run=1)], ignore_index=True)
    unnamed = (both[[name for name in (*key, *steady) if name != "agent"]] < 0).all(axis=1)
    return number_kinds(both[[*key, *steady, "run"]].assign(row=np.where(unnamed, both.index, -1)))


def _keys(runs: Measurements) -> pd.DataFrame:
    table = runs.table.reset_index(drop=True)
    keys = table.filter(["id", "agent"])
    if "id" not in table and (place := [n for n in ("session", "trace", "span") if n in table]):
        keys["id"] = table[place[0]].str.cat(table[place[1:]], "/", na_rep="")
    for name in ("input", "context"):
        if name in table:
            keys[name] = hashed(table[name].replace("", None))
    if runs.steps and "input" in (spans := runs.steps.hierarchy).frame:
        # A session's request is all that was asked in it.
        asked = pd.DataFrame({"session": spans.session, "input": hashed(spans.frame["input"])})
        asked = asked.dropna().drop_duplicates().set_index("session")["input"]
        sums = pd.util.hash_pandas_object(asked, index=False).groupby(level=0).sum()
        keys["input"] = sums.astype("str").reindex(runs.table.index).to_numpy()
    return keys.dropna(axis=1, how="all")


def _coded(old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The keys that both runs have, as numbers, which are quicker to match. A blank is -1."""
    both = pd.concat([old, new], join="inner", ignore_index=True)
    codes = pd.DataFrame({name: cells.factorize()[0] for name, cells in both.items()}, both.index)
    return codes[: len(old)], codes[len(old) :].reset_index(drop=True)


def _ids_number_tries(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Whether most inputs that both runs have come under more or fewer ids than before."""
    if "input" not in old:
        return False
    had, has = (run[run["input"] >= 0].groupby("input")["id"].nunique() for run in (old, new))
    change = (has - had).dropna()
    return len(change) > 1 and (change != 0).mean() > 0.5


def _best_first(scores: Scores) -> np.ndarray:
    ties = pd.util.hash_pandas_object(scores.runs.values.astype("float32"), index=False)
    return np.lexsort([ties, -scores.score, ~scores.passed])


def _no_key(old: Measurements, new: Measurements) -> str:
    saved = old.source.texts_dropped or new.source.texts_dropped
    return (
        f"Rows are paired by id or input, and {old.source.name} and {new.source.name} don't both "
        f"have either{' (saved measurements keep no inputs)' if saved else ''}. Name a column "
        f"with {option('--column id=NAME', '--column input=NAME')}."
    )
