import shutil

import pytest

CHROMIUM_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (executable := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=executable, args=CHROMIUM_ARGUMENTS)


@pytest.fixture
def open_report(browser):
    """A function that opens a report in a tab. Script errors and requests for other URLs fail the test."""
    context = browser.new_context(viewport={"width": 1200, "height": 700}, offline=True)
    problems = []

    def open_file(path):
        tab = context.new_page()
        tab.on("pageerror", problems.append)
        tab.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
        tab.on("request", lambda request: None if request.url == path.as_uri() else problems.append(request))
        tab.goto(path.as_uri())
        return tab

    yield open_file
    context.close()
    assert problems == []


@pytest.fixture
def download_corrections(tmp_path):
    """A function that downloads the corrections from a tab, and returns their path."""

    def download_file(tab):
        with tab.expect_download() as download:
            tab.click("#download")
        path = tmp_path / download.value.suggested_filename
        download.value.save_as(path)
        return path

    return download_file
