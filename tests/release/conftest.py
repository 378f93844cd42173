import shutil
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _among_copies(tmp_path, monkeypatch):
    """Work on copies of the released files, since opening some of them adds to them."""
    shutil.copytree(Path(__file__).with_name("05b40fb"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
