import re
import shlex

import pytest

import pipeline
from tests.docs.command_reference import COMMANDS, PAGE, render
from tests.support.commands import run_here, write_scenes, write_table

ROOT = PAGE.parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(PAGE.parent.glob("*.md"))]


def blocks(page, language=r"\w*"):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)
    return [body for tag, body in fenced if re.fullmatch(language, tag)]


def commands(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [
        shlex.split(match[1], comments=True)
        for line in lines
        if (match := re.search(r"(?:^|-- )\s*pipeline (.*)", line))
    ]


def test_the_command_reference_is_up_to_date():
    assert PAGE.read_text() == render(), "run: python -m tests.docs.command_reference"


def test_the_python_page_names_the_whole_interface():
    page = (PAGE.parent / "python.md").read_text()
    assert [name for name in pipeline.__all__ if f"`{name}" not in page or not hasattr(pipeline, name)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_flags_exist_and_links_lead_somewhere(page):
    for name, *arguments in (command for block in blocks(page) for command in commands(block)):
        flags = {flag for parameter in COMMANDS[name].params for flag in parameter.opts}
        assert {argument for argument in arguments if argument.startswith("--")} <= flags
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_examples_run(tmp_path, monkeypatch, capsys, siglip2):
    """In one folder, as a reader would follow them, with the real SigLIP 2."""
    monkeypatch.chdir(tmp_path)
    write_scenes(tmp_path / "videos/kitchen.mp4", [("red", 4), ("green", 6), ("white", 5)])
    write_scenes(tmp_path / "videos/garden.mp4", [("blue", 2), ("green", 3)])
    # Plain colours fit no query, and only moments that fit are cut out.
    (tmp_path / "videos/kitchen.srt").write_text("1\n00:00:04,000 --> 00:00:09,000\nA woman slices a kiwi.\n")
    (labels,) = blocks(PAGE.parent / "usage.md", "csv")
    (tmp_path / "videos/annotations.csv").write_text(labels)
    write_table(tmp_path / "held-out.csv", [("garden.mp4", 2, 5, "a kiwi")])
    (tmp_path / "queries.txt").write_text("a kiwi\na knife\n")
    (tmp_path / "glove.txt").write_text("kiwi 1 0\nknife 0 1\n")
    for page in (PAGES[0], *(PAGE.parent / f"{name}.md" for name in ("usage", "scaling", "python"))):
        for command in (command for block in blocks(page, "sh") for command in commands(block)):
            run_here(*command)
        for block in blocks(page, "python"):
            exec(block, {})
    assert "There is no file videos/absent.mp4" in capsys.readouterr().out
    assert all((tmp_path / name).exists() for name in ("kiwi.mp4", "kiwi.png", "moments.csv", "report.html", "clips"))
