"""Long videos can be searched as soon as a job has partial them."""

import os

from tests.support.commands import run_here, serving
from tests.support.videos import write_long_video
from tests.web.browsing import expect, search
from workflows.library.scan import identify
from workflows.workspace.claims import Claims
from workflows.workspace.folder import WorkspaceFolder


def test_the_answer_so_far_is_shown_while_extraction_goes_on(tab, library, tiny_tower, workspace, tmp_path):
    video = write_long_video(tmp_path / "videos/long.mp4")
    features = run_here("extract", "--videos", library / "clip0.mp4", "--backbone", tiny_tower, "--json").json
    (known,), _ = identify(folder := WorkspaceFolder(), [os.fspath(video)], join=False)
    with serving("--videos", video.parent) as (_, url):
        page = tab(url)
        search(page)
        expect(page.locator("#found-note")).to_contain_text("1 video not yet extracted was left out")
        # The full pass waits for as long as this process claims to be doing it.
        with Claims(folder.claims) as claims:
            assert claims.take(f"{features['features']}.{known.id}")
            page.click("#extract")
            expect(page.locator("#found-note")).to_contain_text("Of 1 video out of 2")
            expect(page.locator("#found-note")).not_to_contain_text("left out")
            expect(page.locator("#job-stop")).to_be_visible()
            page.click("#show-library")
            expect(page.locator("#videos .tag.waiting")).to_have_text("Partial")
            page.click("#show-search")
        expect(page.locator("#job-title")).to_have_text("Extraction finished")
        expect(page.locator("#found-note")).not_to_contain_text("looked at")
        expect(page.locator("#found-by")).to_contain_text("in 2 videos")
