"""Just enough of Marionette, Firefox's own WebDriver protocol, to drive it with real input."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

from tests.review.driving import PATIENCE

ENTER, RIGHT = "\ue007", "\ue014"

_PREFERENCES = {
    "marionette.port": 0,
    "ui.prefersReducedMotion": 1,
    # Firefox goes nowhere by itself: no name resolves, and its own services are off.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,",
    "app.normandy.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}


def until(condition, what):
    deadline = time.monotonic() + PATIENCE / 1000
    while not (found := condition()):
        assert time.monotonic() < deadline, f"never came true: {what}"
        time.sleep(0.05)
    return found


@contextmanager
def firefox(program, profile):
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    announced = profile / "MarionetteActivePort"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = until(lambda: announced.exists() and announced.read_text(), "Firefox started")
            with socket.create_connection(("127.0.0.1", int(port)), PATIENCE / 1000) as connection:
                yield Firefox(connection.makefile("rwb"))
        finally:
            process.terminate()


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.send("NewSession")

    def _receive(self):
        length = b""
        while (byte := self._stream.read(1)) != b":":
            assert byte, "Firefox has gone"
            length += byte
        return json.loads(self._stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result

    def read(self, selector, name):
        """A property of the first such element, or None if there is none."""
        script = "return document.querySelector(arguments[0])?.[arguments[1]]"
        return self.send("ExecuteScript", script=script, args=[selector, name])["value"]

    def expect(self, selector, text=""):
        def is_there():
            found = self.read(selector, "textContent")
            return found is not None and text in found

        until(is_there, f"{selector} says {text!r}")

    def type(self, text):
        strokes = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self.send("PerformActions", actions=[{"type": "key", "id": "keys", "actions": strokes}])

    def point(self, selector, *steps):
        """Each step is "Down", "Up", or a move to so many pixels right of the element's middle."""
        origin = self.send("FindElement", using="css selector", value=selector)["value"]
        script = "arguments[0].scrollIntoView({block: 'nearest', behavior: 'instant'})"
        self.send("ExecuteScript", script=script, args=[origin])
        actions = [
            {"type": f"pointer{step}", "button": 0}
            if isinstance(step, str)
            else {"type": "pointerMove", "origin": origin, "x": step, "y": 0}
            for step in steps
        ]
        self.send(
            "PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}]
        )

    def click(self, selector, times=1):
        self.point(selector, 0, *("Down", "Up") * times)
