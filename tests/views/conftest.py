import shutil

import pytest

# The first is Chromium without its own interface, which is cheaper to run.
BROWSERS = ["chromium-headless-shell", "chromium", "chromium-browser"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
# A page that lives for seconds repays neither an emulated GPU nor the optimising compilers.
LEAN = ["--disable-gpu", "--js-flags=--no-maglev --no-turbofan"]


@pytest.fixture(scope="module")
def chromium(unavailable):
    if not (path := next(filter(None, map(shutil.which, BROWSERS)), None)):
        unavailable("needs chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=120_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=QUIET + LEAN) as chromium,
    ):
        yield chromium
