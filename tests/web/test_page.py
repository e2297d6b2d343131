"""From an empty page to a trained run, with the jobs and mishaps on the way."""

from urllib.parse import urlsplit

import pytest

from tests.support.commands import run_here, serving
from tests.web.browsing import MARKUP, expect, search
from tests.web.conftest import SUBTITLES


def test_extract_label_train_and_search_with_the_run(tab, half_extracted):
    for number in range(1, 8):
        (half_extracted / f"clip{number}.mp4").rename(half_extracted / f"{MARKUP}{number}.mp4")
    for name in ("bad1.mp4", "bad2.mp4"):
        (half_extracted / name).write_text(f"{name} is no video")
    with serving("--videos", half_extracted) as (_, url):
        page = tab(url)
        expect(page.locator("#unready")).to_contain_text("9 of 10 videos")
        expect(page.locator("#train")).to_be_disabled()
        expect(page.locator("#training-needs")).to_contain_text("2 videos")
        page.click("#extract")
        expect(page.locator("#job")).to_be_visible()
        page.route("**/api/state", lambda route: route.abort())
        expect(page.locator("#offline")).to_be_visible()
        page.unroute("**/api/state")
        expect(page.locator("#job-title")).to_have_text("Extraction finished")
        expect(page.locator("#offline")).to_be_hidden()
        page.reload()
        expect(page.locator("#job-outcome")).to_contain_text("8 ready, 2 can't be read")
        page.click("#unreadable")
        expect(page.locator("#unready")).to_be_hidden()
        expect(page.locator("#videos .path")).to_have_text(["bad1.mp4", "bad2.mp4"])
        expect(page.locator("#videos .reason")).to_contain_text(["not a video"] * 2)

        search(page, f"a red screen {MARKUP}")
        expect(page.locator("#moments")).to_contain_text(MARKUP)
        questions = []
        page.once("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
        for number in range(1, 3):
            with page.expect_response("**/api/search"):
                page.select_option("#scope", label=f"{MARKUP}{number}.mp4")
            page.get_by_text("Accept", exact=True).first.click()
            expect(page.locator("#labels li")).to_have_count(number)
            if number == 1:
                expect(page.locator("#training-needs")).to_contain_text("a second video")
                page.click("#train")
                assert "Train anyway?" in questions[0]
        expect(page.locator("#training-needs")).to_contain_text("leaves out")
        page.click("#train")
        expect(page.locator("#job-stop")).to_be_in_viewport()
        other = tab(url)
        expect(other.locator("#job")).to_be_visible()
        other.close()
        expect(page.locator("#job-title")).to_have_text("Training finished")
        expect(page.locator("#runs td")).to_have_count(9)
        about, trained_on, held_out, metric, own, zero_shot, *_ = page.locator("#runs td").all_inner_texts()
        name, date, use = about.splitlines()
        assert (trained_on, held_out, metric) == ("2", "2 labels", "mIoU")
        assert page.evaluate("(date) => Date.now() - Date.parse(date)", date.replace("\u202f", " ")) < 3600_000
        (run,) = run_here("status", "--json").json["runs"]
        figures = run["validation"]["mIoU"], run["baselines"]["zero_shot"]["mIoU"]
        assert (float(own), float(zero_shot)) == pytest.approx(figures, abs=0.051)
        ahead = "In use: it was ahead of every baseline."
        assert use == (f"Not in use: it {run['shortcoming']}." if run["shortcoming"] else ahead)
        assert "--" not in page.inner_text("#job-outcome")
        page.click("#job-use")
        expect(page.locator("#found-by")).to_have_text(f"in 1 video, by {name}")
        expect(page.locator("#alert")).to_be_hidden()

        page.once("dialog", lambda dialog: dialog.accept())
        page.locator("#runs").get_by_text("Delete").click()
        expect(page.locator("#runs-card")).to_be_hidden()
        expect(page.locator("#found-by")).to_contain_text("zero-shot")
        assert run_here("status", "--json").json["runs"] == []


def test_an_empty_page_takes_uploads_and_outlives_its_server(tab, library, workspace, monkeypatch):
    # The job's download goes to a closed port, should it get that far.
    monkeypatch.setenv("HF_ENDPOINT", "http://127.0.0.1:9")
    with serving() as (_, url):
        page = tab(url)
        search(page)
        expect(page.locator("#found-empty")).to_have_text("There are no videos yet.")
        expect(page.locator("#found-error")).to_be_hidden()
        with page.expect_file_chooser() as chooser:
            page.click("#first-videos")
        chooser.value.set_files([library / "clip0.mp4", library / "annotations.csv"])
        expect(page.locator("#uploaded")).to_contain_text("Added 1 video.\nannotations.csv is not a video")
        expect(page.locator("#videos .plain")).to_contain_text(["uploads/clip0.mp4Waiting"])
        subtitles = {"name": "Wrong.en.srt", "mimeType": "text/plain", "buffer": SUBTITLES.encode()}
        wrong = {"name": "wrong.mp4", "mimeType": "video/mp4", "buffer": (library / "clip1.mp4").read_bytes()}
        page.set_input_files("#video-files", [subtitles, wrong])
        expect(page.locator("#uploaded")).to_contain_text("1 subtitle file.\nannotations.csv is not a video")
        expect(page.get_by_label("Remove wrong.en.srt")).to_be_visible()
        page.once("dialog", lambda dialog: dialog.accept())
        page.get_by_label("Remove wrong.mp4").click()
        expect(page.locator("#videos .path")).to_have_text(["uploads/clip0.mp4"])
        assert [path.name for path in (workspace / "uploads").iterdir()] == ["clip0.mp4"]
        page.click("#extract")
        expect(page.locator("#job-stop")).to_be_visible()
    expect(page.locator("#offline")).to_be_visible()
    with serving(port=urlsplit(url).port):
        expect(page.locator("#job-title")).to_have_text("Extraction was interrupted")
        expect(page.locator("#extract")).to_be_enabled()
        page.click("#job-dismiss")
        expect(page.locator("#job")).to_be_hidden()
