"""Chromium and Firefox behind one small interface. Neither may use the network."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_FIREFOX_SETTINGS = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.trr.mode": 5,
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
}


class Chromium:
    """Drives a page through Playwright."""

    def __init__(self, page):
        self._page = self._frame = page

    def open(self, address):
        self._page.goto(address)
        self._frame = self._page

    def enter_frame(self):
        self._frame = self._page.frame_locator("iframe")
        self._frame.locator("main").wait_for()

    def click(self, selector):
        self._frame.locator(selector).first.click()

    def evaluate(self, expression):
        return self._frame.locator("html").evaluate(f"() => {expression}")


class Firefox:
    """Drives a page through Marionette, since Playwright can only drive its own build of Firefox."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self._send("NewSession", capabilities={})
        self._send("SetTimeouts", implicit=30_000)

    def open(self, address):
        self._send("Navigate", url=address)

    def enter_frame(self):
        self._send("SwitchToFrame", id=0)
        self._find("main")

    def click(self, selector):
        self._send("ElementClick", id=self._find(selector))

    def evaluate(self, expression):
        return self._send("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def _find(self, selector):
        (element,) = self._send("FindElement", using="css selector", value=selector)["value"].values()
        return element

    def _send(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, answer = self._receive()
        assert not error, error
        return answer

    def _receive(self):
        length = b""
        while (digit := self._stream.read(1)).isdigit():
            length += digit
        return json.loads(self._stream.read(int(length)))


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        yield Chromium(browser.new_page(offline=True))


@contextmanager
def firefox(profile):
    profile.mkdir()
    settings = (
        f"user_pref({json.dumps(key)}, {json.dumps(value)});\n" for key, value in _FIREFOX_SETTINGS.items()
    )
    (profile / "user.js").write_text("".join(settings))
    command = ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", str(profile)]
    environment = os.environ | {"HOME": str(profile), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
    port = profile / "MarionetteActivePort"
    with subprocess.Popen(command, env=environment) as process:
        try:
            while not (port.exists() and port.read_text()):
                assert process.poll() is None, "Firefox did not start"
                time.sleep(0.1)
            with (
                socket.create_connection(("127.0.0.1", int(port.read_text()))) as link,
                link.makefile("rwb") as stream,
            ):
                yield Firefox(stream)
        finally:
            process.terminate()
