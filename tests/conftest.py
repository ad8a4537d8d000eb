import os
import shutil

import optuna
import pytest
from hypothesis import HealthCheck, Phase, settings

from tests import studies

SLOW_FIXTURES = {"browser", "postgresql", "mariadb", "redis"}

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


def pytest_itemcollected(item):
    if "browser" in item.fixturenames:
        item.add_marker("browser")
    # A fixture that is requested while the test runs is named only by one of its parameters.
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if SLOW_FIXTURES & {*item.fixturenames, *(p for p in parameters if isinstance(p, str))}:
        item.add_marker("slow")


@pytest.fixture(scope="session")
def mixed_study():
    return studies.run(studies.mixed, 130)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    from playwright.sync_api import sync_playwright

    is_firefox = os.environ.get("OPTUNA_PDP_BROWSER") == "firefox"
    names = ("firefox-esr", "firefox") if is_firefox else ("chromium", "chromium-browser")
    if (path := shutil.which(names[0]) or shutil.which(names[1])) is None:
        pytest.skip(f"needs {names[0]} on the PATH (Debian: apt-get install {names[0]})")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        if (
            is_firefox
        ):  # This channel drives a stock Firefox, where the default needs a patched one.
            folder = tmp_path_factory.mktemp("downloads")
            launched = playwright.firefox.launch(
                executable_path=path, channel="moz-firefox", downloads_path=folder
            )
            launched.downloads = folder
        else:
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
