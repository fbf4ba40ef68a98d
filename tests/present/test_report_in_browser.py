"""The report in headless Chromium. A page of ours frames it at a phone's width and measures it."""

import json
import os
import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pytest

import leastwise as lw

NAME, LEVEL = "<img src=x>$a$", "</svg><script>"
FRAME = """<!doctype html><meta charset="utf-8"><pre></pre>
<iframe src="report.html" style="width:360px;height:700px;border:0"></iframe>
<script>
onload = () => {
  const view = frames[0], page = view.document, all = (query) => [...page.querySelectorAll(query)];
  const within = (text) => {
    const box = text.getBoundingClientRect(), plot = text.ownerSVGElement.getBoundingClientRect();
    return box.left >= plot.left - 4 && box.right <= plot.right + 4 && box.bottom <= plot.bottom + 4;
  };
  document.querySelector("pre").textContent = JSON.stringify({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    widths: all("svg").map((plot) => plot.getBoundingClientRect().width),
    labels: all("svg text").map((text) => text.textContent),
    strays: all("svg text").filter((text) => !within(text)).map((text) => text.textContent),
    headings: all(".effect h3").map((heading) => heading.textContent),
    foreign: all("script, img, iframe, [src], [href]:not([href^='#'], [href^='data:'])").length,
    broken: all("use").filter((mark) => !page.querySelector(mark.getAttribute("href"))).length,
    requests: view.performance.getEntriesByType("resource").length,
    page: view.getComputedStyle(page.body).backgroundColor,
    inks: [...new Set(all("svg text, h1, p, td").map((each) =>
      view.getComputedStyle(each)[each.tagName === "text" ? "fill" : "color"]))],
  });
};
</script>"""


def luminance(colour):
    shares = np.array(re.findall(r"\d+", colour)[:3], float) / 255
    return np.where(shares < 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4) @ [
        0.2126,
        0.7152,
        0.0722,
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if shutil.which("chromium") is None:
        (pytest.fail if os.environ.get("LEASTWISE_REQUIRE_ALL_TESTS") else pytest.skip)(
            "chromium is not on the PATH"
        )
    folder, random = tmp_path_factory.mktemp("browser"), np.random.default_rng(0)
    data = {
        NAME: random.normal(size=200),
        "long_" * 30: random.normal(size=200),
        "g": random.choice([LEVEL, "東京"], 200),
    }
    data["y"] = 1e6 * (data[NAME] + random.normal(size=200))
    lw.fit("y ~ .", data).report(folder / "report.html", data)
    (folder / "frame.html").write_text(FRAME, "utf-8")
    return folder


@pytest.mark.parametrize("dark", [False, True])
def test_the_report_reads_well_on_a_phone(folder, dark):
    command = [
        "chromium",
        "--headless",
        "--no-sandbox",  # containers have none, and the page is our own
        "--disable-gpu",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--allow-file-access-from-files",
        f"--user-data-dir={folder / f'profile-{dark}'}",
        f"--blink-settings=preferredColorScheme={int(not dark)}",
        "--dump-dom",
        (folder / "frame.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    seen = json.loads(unescape(re.search(r"<pre>(.*)</pre>", dom)[1]))
    assert (seen["overflow"], seen["foreign"], seen["broken"], seen["requests"]) == (0, 0, 0, 0)
    assert len(seen["widths"]) == 8 and min(seen["widths"]) > 250
    assert {NAME, LEVEL, "東京"} <= set(seen["labels"]) and NAME in seen["headings"]
    assert seen["strays"] == []
    page = luminance(seen["page"])
    assert (page < 0.1) == dark
    for ink in map(luminance, seen["inks"]):
        assert (max(ink, page) + 0.05) / (min(ink, page) + 0.05) >= 4.5  # WCAG's contrast for text
