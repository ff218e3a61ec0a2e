import re
import shlex

import pytest
from PIL import Image

from srmgap import Detector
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
    assert python(blocks(PAGES[0], "python")[0]).startswith("tampered ")


def test_the_readme_shows_the_verdicts_that_its_command_gives(srmgap, tmp_path):
    def verdicts(lines):
        return [re.sub(r" \(score.*?\)| at [\d,]+", "", line) for line in lines.splitlines()]

    (tmp_path / "samples").symlink_to(SAMPLES)
    outcome = srmgap("predict", "samples", "--save", "overlays")
    assert verdicts(outcome.out) == verdicts(blocks(PAGES[0], "text")[0]) and outcome.status == 0


def test_the_forged_samples_survive_jpeg_75():
    with Detector() as detector:
        for path in SAMPLES.glob("*.jpg"):
            Image.open(path).save("again.jpg", quality=75)
            assert detector.predict("again.jpg").tampered != path.name.startswith("genuine"), path
