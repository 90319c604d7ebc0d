"""Runs the manual's examples: each page's `python` blocks in order, in an empty folder."""

import re
from pathlib import Path

import pytest

import genoprofile as gp
from genoprofile.cli import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.filterwarnings("ignore::genoprofile.GenoprofileWarning")
@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if EXAMPLE.search(text)])
def test_the_examples_run(page, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code in EXAMPLE.findall(PAGES[page]):
        if language == "python":
            exec(compile(code, page, "exec"), names)
            continue
        for line in re.findall(r"^\$ genoprofile (.*)", code.replace("\\\n", " "), re.MULTILINE):
            assert command(*line.split())


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", PAGES[page])
    assert [
        target for target in targets if not (ROOT / page).parent.joinpath(target).exists()
    ] == []


def test_the_reference_names_all_that_is_public():
    public = [*(f"gp.{name}" for name in gp.__all__), *(f"genoprofile {c}" for c in COMMANDS)]
    assert [name for name in public if name not in PAGES["docs/reference.md"]] == []
