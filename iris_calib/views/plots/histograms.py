"""The two ways in which a distribution is drawn."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, MaxNLocator

from iris_calib.analysis.sweeps import is_coarse, line_at
from iris_calib.scorecard.unsure import ReviewBand, ScoreRange
from iris_calib.views import style

GAP = 0.3  # between the bars of a coarse scale, as a share of a step


class Mirror:
    """Accepted rows above the axis and rejected ones below. It can be redrawn with new counts."""

    def __init__(self, ax: Axes, edges: np.ndarray) -> None:
        self.ax, self.edges, empty = ax, edges, np.zeros(len(edges) - 1)
        self.bars = [
            [ax.stairs(empty, edges, fill=True, color=colour, alpha=a, lw=0) for a in (1, 0.42)]
            for colour in (style.REJECTED, style.ACCEPTED, style.NEUTRAL)
        ]
        ax.axhline(0, color=style.NEUTRAL, linewidth=0.8)
        self.line = threshold_line(ax, edges[0])
        self.deferred_band, self.band = band_shade(ax, deferred=True), band_shade(ax)
        self.key: list[str] = []
        margin = (edges[-1] - edges[0]) / 100
        ax.set(xlim=(edges[0] - margin, edges[-1] + margin))
        mark_steps(ax, edges)
        ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        ax.yaxis.set_major_formatter(FuncFormatter(lambda count, _: f"{abs(count):,.0f}"))

    def show(
        self,
        values: np.ndarray,
        counts: np.ndarray,
        line: tuple[float, str] | None = None,
        band: ReviewBand | None = None,
    ) -> None:
        """Draw what `sweeps.by_label` counted, and the threshold's place and name, if any.

        Unlabelled rows show only when all are.
        """
        labelled = bool(counts[:2].any())
        heights = counts * np.array([-1, 1, not labelled])[:, None, None]
        drawn, edges = _set_apart(heights, self.edges)
        for (free, blocked), (solid, pale) in zip(drawn, self.bars, strict=True):
            solid.set_data(free, edges)
            pale.set_data(free + blocked, edges, baseline=free)
        self.line.set_xdata([line[0] if line else np.nan] * 2)
        place_band(self.band, band, values, self.edges)
        place_band(self.deferred_band, band.deferred if band else None, values, self.edges)
        stacked = heights.sum(axis=1)
        self.ax.set_ylim(-_room(-stacked.min()), _room(max(stacked.max(), 1)))

        rejected, accepted, unlabelled = self.bars
        key: dict[str, object] = {"unlabelled": unlabelled[0]}
        if labelled:
            key = {"accepted": accepted[0], "rejected": rejected[0]}
        if heights[:, 1].any():
            key["blocked"] = (rejected if labelled else unlabelled)[1]
        if line:
            key[line[1]] = self.line
        if band:
            key["review"] = self.band
        if band and band.deferred:
            key["review if deferred"] = self.deferred_band
        if list(key) != self.key:
            self.key = list(key)
            style.legend(self.ax, key, columns=3 if len(key) > 4 else 4)


def mark_steps(ax: Axes, edges: np.ndarray) -> None:
    """A tick for each value of a coarse scale, and none between whole numbers."""
    if is_coarse(edges):
        centres = ((edges[1:] + edges[:-1]) / 2).round(9)
        ax.set_xticks(centres, [f"{centre:z.4g}" for centre in centres])
    elif edges[1] - edges[0] == 1:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))


def _set_apart(heights: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """On a coarse scale, with an empty bin between the bars, where a threshold's line can stand."""
    if not is_coarse(edges):
        return heights, edges
    inset = (edges[1] - edges[0]) * GAP / 2
    spaced = np.insert(heights, range(1, len(edges) - 1), 0, axis=-1)
    return spaced, np.column_stack([edges[:-1] + inset, edges[1:] - inset]).ravel()


def _room(count: int) -> float:
    """A little more than a count, in coarse steps, so that the axis rests while a slider moves."""
    return 1.25 ** np.ceil(np.log(count * 1.03) / np.log(1.25)) if count else 0


def ridges(ax: Axes, edges: np.ndarray, names: Sequence[str], counts: np.ndarray) -> None:
    """A histogram per slice, one under another, each as shares of its own rows."""
    totals = counts.sum(axis=1)
    mark_steps(ax, edges)
    shares, edges = _set_apart(counts / np.maximum(totals, 1)[:, None], edges)
    for place, heights in enumerate(0.9 * shares / (shares.max() or 1)):
        ax.stairs(heights - place, edges, baseline=-place, fill=True, color=style.AGREED, lw=0)
        ax.axhline(-place, color=style.NEUTRAL, linewidth=0.5)
    labels = [f"{style.plain(name, 24)} ({n:,})" for name, n in zip(names, totals, strict=True)]
    ax.set_yticks(0.3 - np.arange(len(names)), labels)
    ax.set_ylim(1 - len(names), 1)
    ax.tick_params(axis="y", length=0)
    ax.spines.left.set_visible(False)


def band_shade(ax: Axes, deferred: bool = False) -> Rectangle:
    """A shade behind the scores that go to review. The range for deferred rows is hatched."""
    look = {"color": style.PALETTE[4], "alpha": 0.25, "linewidth": 0, "zorder": 0}
    if deferred:
        look |= {"fill": False, "hatch": "///", "alpha": 0.7}
    shade = Rectangle((0, 0), 0, 1, transform=ax.get_xaxis_transform(), **look)  # type: ignore[arg-type]
    ax.add_artist(shade)
    return shade


def place_band(
    shade: Rectangle, band: ScoreRange | None, values: np.ndarray, edges: np.ndarray
) -> None:
    low, high = (line_at(values, edges, end) for end in (band.low, band.high)) if band else (0, 0)
    shade.set_bounds(low, 0, high - low, 1)


def passing(condition: str) -> str:
    """The name of a threshold's line, with an arrow to the side that passes."""
    return f"passes at {condition} →" if condition.startswith("≥") else f"← passes at {condition}"


def threshold_line(ax: Axes, threshold: float | None) -> Line2D:
    place = np.nan if threshold is None else threshold
    return ax.axvline(place, color=style.ink(), linewidth=1.3, dashes=(3, 2))
