import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.service.report.pages import MODELS, awkward, report_of

CHROMIUM = shutil.which("chromium")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
# The report allows no script, so this one measures it from outside its frame.
MEASURE = """
function measure(frame) {
  const page = frame.contentDocument, plots = [...page.querySelectorAll("svg")], faults = [];
  const root = page.documentElement;
  if (root.scrollWidth > root.clientWidth) faults.push("the page scrolls sideways");
  for (const plot of plots) {
    const edge = plot.getBoundingClientRect(), seen = [];
    for (const text of plot.querySelectorAll("text")) {
      const a = text.getBoundingClientRect(), words = text.textContent;
      if (Math.max(edge.left - a.left, a.right - edge.right, edge.top - a.top,
                   a.bottom - edge.bottom) > 1) faults.push(`${words} is cut off`);
      for (const b of seen)
        if (Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top) > 1)
          faults.push(`${words} overlaps other text`);
      seen.push(a);
    }
  }
  return {frame: frame.title, plots: plots.length, faults};
}
onload = () => {
  document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(measure));
};
"""


@pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="chromium is not on PATH")
def test_no_text_overlaps_or_overflows_on_a_desk_or_a_phone(tmp_path):
    assert CHROMIUM, "CI needs chromium on PATH."
    models = {kind: MODELS[kind]() for kind in ("lda", "two classes", "40 classes", "wide")}
    reports = {kind: report_of(model) for kind, model in (models | {"names": awkward()}).items()}
    frames = [
        f'<iframe title="{kind} at {width}" width={width} srcdoc="{html.escape(report)}"></iframe>'
        for kind, report in reports.items()
        for width in (360, 1100)
    ]
    page = tmp_path / "frames.html"
    page.write_text(f"<meta charset=utf-8><script>{MEASURE}</script>{''.join(frames)}", "utf-8")

    command = [CHROMIUM, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    shown = subprocess.run([*command, page.as_uri()], capture_output=True, timeout=120, check=True)
    body = re.search("<body>(.*)</body>", shown.stdout.decode(), re.DOTALL)[1]
    results = json.loads(html.unescape(body))

    assert len(results) == len(frames)
    assert all(result["plots"] >= 5 for result in results)
    assert [result for result in results if result["faults"]] == []
