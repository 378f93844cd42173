"""Installed as iris_calib.bundled: the catalogue and the support set."""
