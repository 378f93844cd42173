"""Labelled example sets: `catalog()` lists them, and `load(name)` gives one as a DataFrame."""

from iris_calib.data.datasets.loading import Unavailable, catalog, load

__all__ = ["Unavailable", "catalog", "load"]
