import json
import os
import re
import shutil
import subprocess
from html import unescape

import pytest

from tests.report.desk import Desk

_HARNESS = """<pre></pre><script>
const look = page => new Promise(done => {
  const frame = document.createElement("iframe");
  Object.assign(frame, {width: 360, height: 640, srcdoc: page});
  frame.onload = () => {
    const page = frame.contentDocument, one = query => page.querySelector(query);
    const box = query => one(query).getBoundingClientRect();
    done((() => { SCRIPT })());
  };
  document.body.append(frame);
});
Promise.all(PAGES.map(look)).then(seen => document.querySelector("pre").textContent = JSON.stringify(seen));
</script>"""


class Browser:
    def __init__(self, folder):
        self.folder = folder

    def on_a_phone(self, pages, script):
        """What `script` returns on each page. It may use `page`, `one(query)` and `box(query)`."""
        harness = _HARNESS.replace("SCRIPT", script).replace("PAGES", json.dumps(pages))
        return json.loads(unescape(re.search(r"<pre>(.*?)</pre>", self._open(harness, "--dump-dom"))[1]))

    def printed(self, page, paper):
        """The text of each sheet. The PDF stays in `self.pdf`."""
        if not shutil.which("pdftotext"):
            pytest.skip("pdftotext is not on PATH")
        self.pdf = self.folder / "printed.pdf"
        sized = page.replace("</style>", f"@page {{ size: {paper}; }}</style>")
        self._open(sized, "--no-pdf-header-footer", f"--print-to-pdf={self.pdf}")
        text = subprocess.check_output(["pdftotext", "-layout", self.pdf, "-"], encoding="utf-8")
        return [" ".join(sheet.split()) for sheet in text.split("\f")[:-1]]

    def _open(self, html, *options):
        (path := self.folder / "opened.html").write_text(html, encoding="utf-8")
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
        flags += ["--disable-background-networking", "--disable-component-update"]
        flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        command = ["chromium", *flags, f"--user-data-dir={self.folder / 'profile'}", *options, path.as_uri()]
        return subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stdout


@pytest.fixture
def browser(tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    return Browser(tmp_path)


@pytest.fixture
def desk(workspace):
    return Desk(workspace)
