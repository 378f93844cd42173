"""Installed as iris_calib.notebooks, for `iris-calib lab` to copy."""
