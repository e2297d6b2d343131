import shutil

import pytest

from grounding.annotations import read_annotations
from tests.support.commands import serving

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = '<img src=x onerror="document.title=1">'


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on PATH")
    expect.set_options(timeout=180_000)
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser.new_page()
        browser.close()


def test_search_play_correct_label_train_and_search_with_the_run(page, half_extracted, workspace):
    for number in range(1, 8):
        (half_extracted / f"clip{number}.mp4").rename(half_extracted / f"{MARKUP}{number}.mp4")
    errors, requests = [], []
    page.on("pageerror", errors.append)
    page.on("request", lambda request: requests.append(request.url))
    with serving("--videos", half_extracted) as (_, url):
        page.goto(url)
        expect(page.locator("#unready")).to_contain_text("7 of 8 videos")
        page.click("#extract")
        expect(page.locator("#job-title")).to_have_text("Extraction finished")
        expect(page.locator("#unready")).to_be_hidden()

        page.fill("#query", f"a red screen {MARKUP}")
        page.press("#query", "Enter")
        expect(page.locator("#found-by")).to_contain_text("zero-shot")
        expect(page.locator("#moments")).to_contain_text(MARKUP)
        page.locator(".moment").first.click()
        video = page.locator("#video")
        expect(video).to_be_visible()
        expect(page.locator("#curve")).not_to_have_attribute("d", "")

        track, duration = page.locator("#timeline").bounding_box(), video.evaluate("video => video.duration")
        for handle, seconds in (("#start-handle", 2), ("#end-handle", 8)):
            page.locator(handle).hover()
            page.mouse.down()
            page.mouse.move(track["x"] + track["width"] * seconds / duration, track["y"] + 20, steps=3)
            page.mouse.up()
        page.locator("#start-handle").press("Shift+ArrowRight")
        video.evaluate("video => { video.currentTime = 4.5 }")
        page.keyboard.press("o")
        page.keyboard.press("p")
        expect(video).to_have_js_property("paused", False)
        expect(video).to_have_js_property("paused", True)
        assert video.evaluate("video => video.currentTime") == pytest.approx(4.5, abs=0.1)
        page.keyboard.press("s")
        expect(page.locator("#labels li")).to_have_count(1)
        (row,) = read_annotations(workspace / "labels.csv").rows
        assert row.query == f"a red screen {MARKUP}" and row.windows[0] == pytest.approx((3, 4.5), abs=0.1)

        page.locator("#labels").get_by_text("Delete").click()
        expect(page.locator("#labels li")).to_have_count(0)
        page.click("#undo")
        for number in range(1, 6):
            expect(page.locator("#labels li")).to_have_count(number)
            with page.expect_response("**/api/search"):
                page.select_option("#scope", index=number)
            expect(page.locator("#found")).to_have_attribute("aria-busy", "false")
            page.get_by_text("Accept", exact=True).first.click()
        expect(page.locator("#labels li")).to_have_count(6)

        page.click("#train")
        expect(page.locator("#job-title")).to_have_text("Training finished")
        name, _, own, zero_shot, _ = page.locator("#runs td").all_inner_texts()
        assert 0 <= float(zero_shot) <= float(own) <= 100
        page.click("#job-use")
        expect(page.locator("#found-by")).to_have_text(f"in 1 video, by {name}")
        expect(page.locator("#alert")).to_be_hidden()
    assert (errors, page.title()) == ([], "pipeline")
    assert all(request.startswith((url, "data:")) for request in requests)
