"""The manual's examples run, its links lead somewhere, and its limits are the code's."""

import importlib.util
import re

import pytest

from kerastok import limits
from tests.data import ROOT

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def text_of(page):
    return PAGES[page].read_text("utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.S | re.M)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
@pytest.mark.thorough
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for number, code in enumerate(blocks(page, "python"), 1):
        if "import keras_hub" in code and not importlib.util.find_spec("keras_hub"):
            continue  # tests/keras_hub runs it
        exec(compile(code, f"{page}, example {number}", "exec"), names)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", text_of(page)):
        name, _, anchor = target.partition("#")
        path = PAGES[page].parent / name if name else PAGES[page]
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), target


def test_readme_lists_every_page():
    assert [p for p in PAGES if p != "README.md" and f"docs/{p}" not in text_of("README.md")] == []


@pytest.mark.parametrize("name", [name for name in vars(limits) if name.startswith("MAX_")])
def test_limit_is_stated(name):
    value = getattr(limits, name)
    forms = [f"{value:,}", f"{value / 2**20:g} MiB", f"{value / 2**30:g} GiB"]
    assert any(re.search(rf"\| {form}\b", text_of("limits.md")) for form in forms)
