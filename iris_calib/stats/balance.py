"""Whether some rows are unlike the others by more than a random draw would make them."""

import numpy as np


def imbalance(
    values: np.ndarray, chosen: np.ndarray, strata: np.ndarray, groups: np.ndarray
) -> float:
    """By how many standard errors the chosen rows' values differ from the rest of their strata.

    It holds whether rows or whole groups were drawn. Of two variances it takes the larger: the one
    expected from all rows is too small where a rare value was drawn, and the one seen in the draw
    where none was.
    """

    def centred(cells: np.ndarray) -> np.ndarray:
        return cells - (np.bincount(strata, cells) / np.bincount(strata).clip(1))[strata]

    values, drawn = centred(values), centred(chosen)
    spread = (np.bincount(strata, values**2) / np.bincount(strata).clip(1))[strata]
    sizes, scaled = np.bincount(groups), drawn * np.sqrt(spread)
    shared = _between_rows(values, groups) / max(int(sizes @ (sizes - 1)), 1)
    correlation = np.clip(shared / max(spread.mean(), 1e-18), 0, 1)
    expected = scaled @ scaled + correlation * max(_between_rows(scaled, groups), 0)
    seen = np.sum(np.bincount(groups, values * drawn) ** 2)
    return float(values @ drawn / np.sqrt(max(expected, seen, 1e-12)))


def _between_rows(cells: np.ndarray, groups: np.ndarray) -> float:
    """The sum of the products of different rows in one group."""
    return float(np.sum(np.bincount(groups, cells) ** 2) - cells @ cells)
