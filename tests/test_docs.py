"""The examples in the docs run against a real server, and give what the docs show."""

import doctest
import json
import os
import re
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest

import separatrix
from separatrix import training
from separatrix_service.options import PREDICT, TRAIN
from tests.server import SEPARATRIX, running_server

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("README.md"), *ROOT.glob("[ce]*/README.md"), *sorted(ROOT.glob("docs/*.md"))]
RUNNABLE = re.compile(r"(curl|separatrix) (?!.*(big\.csv|/ID\b))")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def assert_shows(shown, found):
    """The docs may leave keys out, and round numbers."""
    if isinstance(shown, dict):
        for key in shown:
            assert_shows(shown[key], found[key])
    elif isinstance(shown, list):
        for ours, theirs in zip(shown, found, strict=True):
            assert_shows(ours, theirs)
    elif isinstance(shown, Decimal):
        assert round(Decimal(found), -shown.as_tuple().exponent) == shown
    else:
        assert shown == found


def run_lines(text, server, folder):
    """What each line prints."""
    path = f"{Path(SEPARATRIX[0]).parent}{os.pathsep}{os.environ['PATH']}"
    lines = text.replace("localhost:8000", f"localhost:{server.port}").splitlines()
    shell = {"cwd": folder, "env": os.environ | {"PATH": path, "no_proxy": "*"}, "text": True}
    return [
        subprocess.check_output(["bash", "-o", "pipefail", "-c", line], **shell) for line in lines
    ]


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if any(k == "python" or RUNNABLE.match(t) for k, t in blocks(p))],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    printed, names = [], {}
    with running_server(tmp_path / "models") as server:
        if page.name == "inference-protocol.md":
            run_lines(next(t for _, t in blocks(PAGES[0]) if RUNNABLE.match(t)), server, tmp_path)
        for kind, text in [*blocks(page), ("end", "")]:
            if kind == "json":
                assert_shows(json.loads(text, parse_float=Decimal), json.loads(printed.pop()))
            assert not [output for output in printed if output.startswith('{"title":')]
            printed = run_lines(text, server, tmp_path) if RUNNABLE.match(text) else []
            if kind == "python":
                exec(text.replace("localhost:8000", f"localhost:{server.port}"), names)
        if "client" in names:
            names["client"].close()


def test_every_option_is_in_the_manual():
    manual = (ROOT / "docs/options.md").read_text() + (ROOT / "docs/tables.md").read_text()
    assert [name for name in TRAIN.fields | PREDICT.fields if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_docstring_examples_and_public_names():
    assert doctest.testmod(training) == (0, 3)
    assert all(hasattr(separatrix, name) for name in separatrix.__all__)
