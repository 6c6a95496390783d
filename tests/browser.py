"""Headless Chromium, driven over its DevTools pipe as a reader drives it: by keys, clicks and Back.
It opens only the files that a test names, and has no network."""

import json
import os
import re
import select
import shutil
import subprocess
from contextlib import contextmanager

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["--headless", "--remote-debugging-pipe", "--disable-gpu", "--no-first-run",
         "--disable-sync", "--disable-background-networking", "--disable-component-update",
         "--disable-extensions", "--host-resolver-rules=MAP * ~NOTFOUND",
         "--disable-smooth-scrolling", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
DESKTOP, PHONE = (1280, 800), (360, 640)
KEY_CODES = {"Tab": 9, "Enter": 13, "End": 35, "ArrowLeft": 37, "ArrowRight": 39, "ArrowDown": 40}

HELPERS = """
window.problems = [];
addEventListener("error", (event) => problems.push(event.message));
addEventListener("securitypolicyviolation", (event) => problems.push(event.blockedURI));
window.all = (selector) => [...document.querySelectorAll(selector)];
window.box = (selector) => all(selector)[0].getBoundingClientRect();
"""


class Browser:
    def __init__(self, commands, replies):
        self.commands, self.replies = commands, replies
        self.unread, self.sent, self.session = b"", 0, {}
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", **target, flatten=True)
        self.send("Page.enable")
        self.send("Page.addScriptToEvaluateOnNewDocument", source=HELPERS)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], 120)[0], "Chromium does not answer"
            more = os.read(self.replies, 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def send(self, method, until=None, **params):
        """Waits for the answer, and for one of the events `until`."""
        self.sent += 1
        request = {"id": self.sent, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(request).encode() + b"\0")
        answer = None
        while answer is None or until:
            message = self.receive()
            answer = message if message.get("id") == self.sent else answer
            until = None if message.get("method") in (until or ()) else until
        assert "error" not in answer, answer
        return answer["result"]

    def __call__(self, script):
        """The value of an expression."""
        done = self.send("Runtime.evaluate", expression=script, returnByValue=True,
                         awaitPromise=True)
        assert "exceptionDetails" not in done, done["result"]
        return done["result"].get("value")

    def settle(self):
        """Waits until the page is drawn, and checks what must always hold."""
        self("new Promise((go) => requestAnimationFrame(() => requestAnimationFrame(go)))")
        assert self("problems") == []
        assert self("document.documentElement.scrollWidth") <= self.width, "the page is too wide"
        shown = self("""all("main, footer figure").map((part) => part.innerHTML).join()""")
        missing = re.search(r"\b(NaN|undefined|Infinity|null)\b", shown)
        assert not missing, shown[missing.start() - 80:missing.end()]

    def open(self, path, size=DESKTOP):
        self.width, height = size
        self.send("Emulation.setDeviceMetricsOverride", width=self.width, height=height,
                  deviceScaleFactor=1, mobile=size == PHONE)
        self.send("Page.navigate", url=path.as_uri(), until=["Page.loadEventFired"])
        self.settle()
        return self

    def back(self):
        history = self.send("Page.getNavigationHistory")
        self.send("Page.navigateToHistoryEntry",
                  entryId=history["entries"][history["currentIndex"] - 1]["id"],
                  until=["Page.loadEventFired", "Page.navigatedWithinDocument"])
        self.settle()

    def texts(self, selector):
        return self(f"all({json.dumps(selector)}).map((node) => node.textContent)")

    def click(self, selector):
        x, y = self(f"""{{
            const target = all({json.dumps(selector)})[0];
            target.scrollIntoViewIfNeeded();
            const at = target.getBoundingClientRect();
            [at.x + at.width / 2, at.y + at.height / 2] }}""")
        for kind in "mousePressed", "mouseReleased":
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        self.settle()

    def focus(self, selector):
        self(f"all({json.dumps(selector)})[0].focus({{preventScroll: true}})")

    def press(self, *keys):
        for key in keys:
            for kind in "keyDown", "keyUp":
                self.send("Input.dispatchKeyEvent", type=kind, key=key,
                          windowsVirtualKeyCode=KEY_CODES[key], text="\r" * (key == "Enter"))
        self.settle()

    def search(self, query):
        """Returns the numbers of the topics that it finds."""
        self.focus("#search")
        self("search.select()")
        self.send("Input.insertText", text=query)
        self.settle()
        return self.cards()

    def choose(self, name, value):
        self(f"""{{ const menu = document.getElementById("choose-{name}");
                    menu.value = "{value}";
                    menu.dispatchEvent(new Event("change")); }}""")
        self.settle()

    def cards(self):
        return self("""all(".topic").map((card) => Number(card.id.slice(6)))""")


@contextmanager
def chromium(profile):
    """It reads commands from descriptor 3, and answers on 4."""
    start = ["bash", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "bash", CHROMIUM]
    with subprocess.Popen([*start, *FLAGS, f"--user-data-dir={profile}"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield Browser(process.stdin.fileno(), process.stdout.fileno())
        finally:
            process.terminate()
