import os
import shutil

import optuna
import pytest
from hypothesis import HealthCheck, Phase, settings

from tests import studies

optuna.logging.set_verbosity(optuna.logging.ERROR)
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],  # shrinking a fit's input takes minutes
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("OPTUNA_PDP_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipped where all must run: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def mixed_study():
    return studies.run(studies.mixed, 130)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("needs Chromium on the PATH (Debian: apt-get install chromium)")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=quiet)
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """Fails the test on a console error or a request to another host, unless it clears them."""
    context = browser.new_context(viewport={"width": 1400, "height": 900})
    opened = context.new_page()
    opened.set_default_timeout(90_000)
    opened.complaints = complaints = []
    local = ("http://127.0.0.1:", "file:", "data:", "blob:")
    opened.on("console", lambda entry: entry.type == "error" and complaints.append(entry.text))
    opened.on("pageerror", lambda error: complaints.append(str(error)))
    opened.on("request", lambda r: r.url.startswith(local) or complaints.append(r.url))
    yield opened
    found = list(complaints)
    context.close()
    assert found == []
