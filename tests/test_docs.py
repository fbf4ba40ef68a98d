"""The examples in the manual and in docstrings run."""

import doctest
import re
import runpy
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import pytest

import leastwise
from leastwise.cli.main import main

ROOT, PACKAGE = Path(__file__).parents[1], Path(leastwise.__file__).parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_EXAMPLES = [
    path.relative_to(PACKAGE.parent) for path in sorted(PACKAGE.rglob("*.py")) if ">>> " in path.read_text()
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copy(PACKAGE / "examples" / "houses.csv", tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_and_its_links_lead_somewhere(page):
    text, names = page.read_text(), {}
    for index, (language, code) in enumerate(
        re.findall(r"^```(python|sh)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    ):
        if language == "python":
            Path(f"block{index}.py").write_text(code)
            names = runpy.run_path(f"block{index}.py", names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            if words[:1] == ["leastwise"] and not {"|", ">"} & set(words):
                assert main(words[1:]) == 0, line
    for link in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", re.sub(r"`[^`]*`", "", text)):
        assert (page.parent / link).exists(), link


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=str)
def test_docstrings(path):
    module = import_module(".".join(path.with_suffix("").parts).removesuffix(".__init__"))
    outcome = doctest.testmod(module, extraglobs={"lw": leastwise})
    assert outcome.attempted and not outcome.failed
