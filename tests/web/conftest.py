import os
import shutil

import pytest
from served import served


@pytest.fixture(scope="session")
def server(phrasebook_model):
    with served("-m", phrasebook_model) as (address, _):
        yield address


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import Error, expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        except Error:
            if os.environ.get("CI"):
                raise
            pytest.skip("There is no Chromium. `playwright install chromium` fetches one.")
        yield browser


@pytest.fixture
def page(browser):
    """A test fails if its page logs an error."""
    page, errors = browser.new_page(locale="en-GB"), []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", errors.append)
    page.on("dialog", errors.append)
    yield page
    page.close()
    assert not errors
