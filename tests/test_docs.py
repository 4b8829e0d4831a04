"""Every example and every Python block of the manual runs."""

import doctest
import importlib
import re
import runpy

import matplotlib.pyplot as plt
import pytest

import specinit
from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, capsys):
    """A comment after a print call states the start of what it prints."""
    names, text = {"__name__": "__main__"}, page.read_text()
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, names)
        printed = capsys.readouterr().out.splitlines()
        for claim in re.findall(r"^print\(.*\)  # (.*)", block, re.MULTILINE):
            assert any(line.startswith(claim) for line in printed), (claim, printed)
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()


def test_the_packages_own_example():
    result = doctest.testmod(specinit)
    assert result.attempted
    assert not result.failed


def test_the_reference_lists_every_public_name():
    text = (ROOT / "docs/api.md").read_text()
    for module in ("", ".models", ".preprocess", ".theory", ".plot"):
        for name in importlib.import_module(f"specinit{module}").__all__:
            assert re.search(rf"`(\w+\.)?{name}\b", text), name


def test_the_table_of_results_names_real_tests():
    sources = "".join(path.read_text() for path in ROOT.glob("tests/**/*.py"))
    names = re.findall(r"`(test_\w+)`", (ROOT / "docs/sources.md").read_text())
    assert names
    assert not [name for name in names if f"def {name}(" not in sources]
