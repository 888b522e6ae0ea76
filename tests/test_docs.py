"""The Python blocks of each page run, top to bottom."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))


# These need their packages, so they have tests of their own.
TUTORIAL, MACHINE_PAGE = ROOT / "docs/kernel-tutorial.md", ROOT / "docs/writing-a-machine.md"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [page for page in PAGES if code_of(page) and page not in (TUTORIAL, MACHINE_PAGE)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, tmp_path):
    (tmp_path / "page.py").write_text(code_of(page), "utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_architecture_names_files_and_functions_that_exist():
    text = " ".join((ROOT / "docs/architecture.md").read_text("utf-8").split())
    for name in re.findall(r"`(_\w+/[\w/]+\.py)`", text):
        assert (ROOT / "kernreg" / name).exists(), name
    places = re.findall(r"`(?:\w+\.)?(\w+)` in `(_\w+/[\w/]+\.py)`", text)
    assert places
    for function, name in places:
        source = (ROOT / "kernreg" / name).read_text("utf-8")
        assert re.search(rf"(def|class) {function}\b", source), (function, name)
