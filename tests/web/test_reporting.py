"""Progress and advice in the page's words."""

from extractors.errors import Option, Stage
from extractors.storage.downloads import download_progress, downloads_as_tasks
from pipeline._web.reporting import Reported
from pipeline._wording import as_page


def test_a_download_shows_its_size_and_progress_and_then_the_task_around_it_again():
    heard = []
    progress = Reported(lambda **fields: heard.append((fields["task"], fields["share_done"])))
    with (
        downloads_as_tasks(progress.task),
        progress.task("Extracting", 10, "s"),
        download_progress("the weights", 4_000_000) as reach,
    ):
        for done in (100, 2_000_000, 2_000_001, 4_000_000, 4_000_000):
            reach(done)
    download = "Downloading the weights (4 MB)"
    assert list(dict.fromkeys(heard)) == [
        ("Extracting", 0),
        (download, 0),
        (download, 0.5),
        (download, 1),
        (None, None),
    ]
    assert heard[-2] == ("Extracting", 0)


def test_advice_names_a_control_where_the_page_has_one():
    controls = [
        Option("zero_shot", True),
        Option("run", "few"),
        Stage("extract", Option("speech", True)),
        Stage("serve"),
    ]
    assert [text for text in map(as_page, controls) if "--" in text or "pipeline" in text] == []
    assert as_page(Option("weights", "FILE")) == "`pipeline serve --weights FILE`"
