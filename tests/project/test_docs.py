import re
import shlex

import pytest

from srmgap.commands.main import parse
from support.pictures import ROOT, SAMPLES, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    for line in (line for line in lines if line.startswith("srmgap ")):
        assert parse(shlex.split(line, comments=True)[1:]).run
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / link).exists()


def test_the_readmes_python_runs(tmp_path):
    (tmp_path / "samples").symlink_to(SAMPLES)
    assert "tampered" in python(blocks(PAGES[0], "python")[0])
