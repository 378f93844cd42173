"""Which row of a new run answers which row of an old one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from iris_calib._utils.errors import InputError
from iris_calib.scorecard.measurements import Measurements
from iris_calib.scorecard.verdict import Scores
from iris_calib.scoring.textless import hashed

# Among rows with one key, those that also agree in these are paired first.
DETAILS = (("context", "agent"), ("context",), ("agent",), ())


@dataclass(frozen=True, eq=False)
class Pairs:
    """Positions in the two runs. An old row has several partners if it was tried more often.

    Attributes:
        old: Each pair's row in the old run.
        new: Its row in the new run.
        by: How many pairs each key made, such as {"id": 150}.
        groups: For each old row, its group. Rows that can't be told apart share one.
        alike: For each old row, a number that it shares with its copies and with such rows.
    """

    old: np.ndarray
    new: np.ndarray
    by: dict[str, int]
    groups: np.ndarray
    alike: np.ndarray

    def carried(self, values: np.ndarray) -> np.ndarray:
        """For each old row, the mean of its partners' values, and NaN where it has none."""
        partners = pd.Series(values[self.new], self.old, float).groupby(level=0).mean()
        return partners.reindex(range(len(self.groups))).to_numpy()


def pair_rows(old: Scores, new: Scores) -> Pairs:
    """Pair by id and input together, then what is left by input, then by id."""
    before, after = _keys(old.runs), _keys(new.runs)
    shared = [name for name in before if name in after]
    both = pd.concat([before[shared], after[shared]], ignore_index=True)
    codes = pd.DataFrame({name: both[name].factorize()[0] for name in shared}, both.index)
    is_new = np.arange(len(codes)) >= len(before)
    if "id" in codes and _renumbered(codes, is_new):
        codes = codes.drop(columns="id")
        keys = [["input"] if "input" in codes else ["context"]]
    elif "id" in codes and "input" in codes:
        keys = [["id", "input"], ["input"], ["id"]]
    else:
        keys = [[name] for name in ("id", "input") if name in codes]
    if not keys:
        raise InputError(_no_key(old.runs, new.runs))

    # Repeated tries of one request are paired best with best, so that their order is no change.
    order = np.concatenate([_best_first(old), len(before) + _best_first(new)])
    partner, blocks = np.full(len(codes), -1), np.arange(len(before))
    free, by = np.ones(len(codes), bool), {}
    for key in keys:
        # Blank ids or inputs are alike only where the rest of the key is too.
        usable = free & ((codes[key] >= 0).all(axis=1).to_numpy() | (key == keys[0]))
        details = (tuple(name for name in names if name in codes) for names in DETAILS)
        for detail in dict.fromkeys(details):
            rows = order[(usable & free)[order]]
            block = _numbered(codes.iloc[rows], [*key, *detail])
            olds, news, places = _match(rows, block, is_new[rows])
            partner[news], blocks[olds] = olds, blocks.max() + 1 + places
            free[olds] = free[news] = False
        rows = order[(usable & (free == is_new))[order]]
        block = _numbered(codes.iloc[rows], key)
        olds, news, _ = _match(rows, block, is_new[rows], again=True)
        partner[news], free[news] = olds, False
        if paired := int((usable & ~free & is_new).sum()):
            by[" and ".join(key)] = paired
    if not by:
        raise InputError(
            f"No row of {new.runs.source.name} has the {' or '.join(keys[0])} of a row of "
            f"{old.runs.source.name}. Compare two runs of the same requests. For other traffic, "
            "use drift or rates."
        )
    news = np.flatnonzero(partner >= 0)
    copies = old.runs.copies.mask(old.runs.copies < 0, -1 - np.arange(len(before)))
    groups, alike = _joined(old.runs.groups, blocks), _joined(copies, blocks)
    return Pairs(partner[news], news - len(before), by, groups, alike)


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


def _renumbered(codes: pd.DataFrame, is_new: np.ndarray) -> bool:
    """Whether most of the new run's requests are in the old one, but under other ids."""

    def known(names: list[str]) -> np.ndarray:
        numbers = _numbered(codes, names)
        return np.isin(numbers[is_new], numbers[~is_new])

    texts = [name for name in ("input", "context") if name in codes]
    requests = [texts[:length] for length in range(1, len(texts) + 1)]
    return any(np.mean(known(names) & ~known(["id", *names])) > 0.5 for names in requests)


def _best_first(scores: Scores) -> np.ndarray:
    ties = pd.util.hash_pandas_object(scores.runs.values.astype("float32"), index=False)
    return np.lexsort([ties, -scores.score, ~scores.passed])


def _numbered(codes: pd.DataFrame, names: list[str]) -> np.ndarray:
    return codes.groupby(names, sort=False).ngroup().to_numpy()


def _match(
    rows: np.ndarray, block: np.ndarray, is_new: np.ndarray, again: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each block's first old row with its first new one, and so on: both, and their block.

    With `again`, the old rows go round until no new one is left.
    """
    sizes = np.bincount(block[~is_new], minlength=len(block))
    olds = rows[~is_new][np.argsort(block[~is_new], kind="stable")]
    news, block = rows[is_new], block[is_new]
    turn = pd.Series(block).groupby(block).cumcount().to_numpy()
    if again:
        turn = turn % sizes[block].clip(1)
    found = turn < sizes[block]
    return olds[((sizes.cumsum() - sizes)[block] + turn)[found]], news[found], block[found]


def _joined(groups: pd.Series, blocks: np.ndarray) -> np.ndarray:
    first, second = groups.factorize()[0], pd.factorize(blocks)[0]
    links = np.ones(len(first)), (first, len(first) + second)
    graph = coo_array(links, shape=(2 * len(first),) * 2)
    return pd.factorize(connected_components(graph, directed=False)[1][first])[0]


def _no_key(old: Measurements, new: Measurements) -> str:
    saved = old.source.texts_dropped or new.source.texts_dropped
    return (
        f"Rows are paired by id or input, and {old.source.name} and {new.source.name} don't both "
        f"have either{' (saved measurements keep no inputs)' if saved else ''}. Name a column "
        "with --column id=NAME or --column input=NAME (in Python: columns=)."
    )
