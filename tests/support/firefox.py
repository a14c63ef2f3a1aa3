"""The system's own Firefox, headless, driven through its Marionette protocol. Playwright needs a build of its own."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest
from support.reader import until

ENTER, RIGHT = "\ue007", "\ue014"
_PATIENCE_S = 180
_PREFERENCES = {
    "marionette.port": 0,  # A free one, which Firefox then writes into the profile.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}


class Firefox:
    """One window. Each message is its length, a colon, and JSON."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()  # Its greeting.
        self.send("NewSession")
        self.send("SetTimeouts", implicit=1000 * _PATIENCE_S)

    def _receive(self):
        length = int(b"".join(iter(lambda: self._stream.read(1) or b":", b":")))
        return json.loads(self._stream.read(length))

    def send(self, command, **arguments):
        """Any of WebDriver's commands."""
        message = json.dumps([0, 0, f"WebDriver:{command}", arguments]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._receive()
        assert error is None, error["message"]
        return result.get("value", result) if isinstance(result, dict) else result

    def _find(self, selector):
        return self.send("FindElement", using="css selector", value=selector)

    def click(self, selector):
        [element] = self._find(selector).values()
        self.send("ElementClick", id=element)

    def press(self, keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.send("PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def drag(self, selector, start, end):
        """Between two points, in pixels from the element's centre."""
        origin = self._find(selector)
        first, last = ({"type": "pointerMove", "origin": origin, "x": x, "y": y} for x, y in (start, end))
        actions = [first, {"type": "pointerDown", "button": 0}, last, {"type": "pointerUp", "button": 0}]
        self.send("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])

    def wait_for(self, selector, text=""):
        script = "return document.querySelector(arguments[0])?.textContent.includes(arguments[1])"
        until(lambda: self.send("ExecuteScript", script=script, args=[selector, text]))


@contextmanager
def firefox(folder):
    """With a new profile in `folder`, where its downloads go too."""
    names = (os.environ.get("VILLUS_FIREFOX", "firefox-esr"), "firefox")
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        pytest.skip("needs Firefox: put it on PATH, or set VILLUS_FIREFOX")
    (profile := folder / "profile").mkdir()
    preferences = _PREFERENCES | {"browser.download.dir": str(folder)}
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    command = [
        path,
        "--headless",
        "--marionette",
        "--no-remote",
        "--profile",
        profile,
        "--window-size=1280,780",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = profile / "MarionetteActivePort"
            until(lambda: process.poll() is not None or (port.exists() and port.read_text()), _PATIENCE_S)
            if process.poll() is not None:
                pytest.skip(f"Firefox cannot start here: it ended with status {process.returncode}")
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 2 * _PATIENCE_S) as link:
                yield Firefox(link.makefile("rwb"))
        finally:
            process.terminate()
