import os
import shutil

import fixed_model
import pytest
from served import served
from tables import birds

import whygrad

# Holds each reply back for `delay` ms, and fails the requests whose address matches `failing`.
NETWORK = """{
  const real = window.fetch;
  window.requestsOut = 0;
  window.fetch = async (address, options) => {
    window.requestsOut++;
    try {
      const response = window.failing?.test(address) ? null : await real(address, options);
      await new Promise((resolve) => setTimeout(resolve, %d));
      if (!response) throw new TypeError("The network is down.");
      const answer = await response.json();
      return { ok: response.ok, json: async () => answer };
    } finally {
      setTimeout(() => window.requestsOut--, 80);
    }
  };
}"""


@pytest.fixture(scope="session")
def server(phrasebook_model):
    with served("-m", phrasebook_model) as (address, _):
        yield address


@pytest.fixture(scope="session")
def bundled(tmp_path_factory):
    """A server with the fixed translator as its bundled one, beside a table's model: its address, and that model."""
    folder = tmp_path_factory.mktemp("birds")
    (folder / "birds.csv").write_text(birds(), "utf-8")
    model = whygrad.fit(folder / "birds.csv", folder / "model", hidden="6", epochs=30)
    with served("-m", folder / "model", program=[fixed_model.__file__]) as (address, _):
        yield address, model


@pytest.fixture
def workbench(bundled):
    return bundled[0]


@pytest.fixture(scope="session")
def browser():
    """Chromium; or with WORKBENCH_BROWSER=firefox, the system's Firefox."""
    if not os.environ.get("CI"):
        pytest.skip("Browser tests are slow. Set CI=1 to run them.")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        if os.environ.get("WORKBENCH_BROWSER") == "firefox":
            path = shutil.which("firefox-esr") or shutil.which("firefox")
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=path)
        else:
            yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


class User:
    """Types and clicks at a person's speed, and does not wait for the server unless told to."""

    def __init__(self, browser, delay):
        self.page = page = browser.new_page(locale="en-GB", viewport={"width": 1366, "height": 768})
        page.set_default_timeout(60_000)
        page.add_init_script(NETWORK % delay)
        self.errors = []
        page.on("pageerror", lambda error: self.errors.append(error))
        page.on("dialog", lambda dialog: self.errors.append(dialog))
        page.on("console", self._heard)

    def _heard(self, message):
        if message.type == "error" and "status of 40" not in message.text:
            self.errors.append(message.text)

    def __call__(self, selector, **more):
        return self.page.locator(selector, **more)

    def visit(self, address):
        self.page.goto(address)
        self.wait()

    def wait(self):
        """Until no request is out."""
        self.page.wait_for_timeout(100)
        while self.page.evaluate("window.requestsOut > 0 || !document.querySelector('main')"):
            self.page.wait_for_timeout(40)

    def press(self, name, within="body"):
        self(within).get_by_role("button", name=name, exact=True).click(delay=60)

    def type(self, name, text):
        self(f"[name={name}]:not([type=range])").click(delay=60)
        self.page.keyboard.press("ControlOrMeta+a")
        self.keys(text)

    def keys(self, text):
        self.page.keyboard.type(text, delay=70)

    def key(self, *keys):
        for key in keys:
            self.page.keyboard.press(key, delay=70)

    def upload(self, name, content):
        content = content if isinstance(content, bytes) else content.encode()
        self("input[type=file]").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})

    def go_to(self, view):
        self("header").get_by_role("link", name=view).click(delay=60)

    def fail(self, pattern):
        self.page.evaluate("pattern => { window.failing = pattern ? new RegExp(pattern) : null }", pattern)


def _using(browser, delay):
    """A test fails if its page logs an error."""
    user = User(browser, delay)
    yield user
    user.page.close()
    assert not user.errors


@pytest.fixture(params=[0, 500], ids=["prompt", "delayed"])
def user(browser, request):
    yield from _using(browser, request.param)


@pytest.fixture
def local(browser):
    """A user whose replies are not held back."""
    yield from _using(browser, 0)
