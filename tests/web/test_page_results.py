"""Searching, the address, the player, and taking results away."""

import csv
import shutil
import zipfile

import av
import pytest
from PIL import Image

from tests.support.commands import run_here, write_scenes
from tests.web.browsing import choose_video, expect, go_to, mark, open_result, poll_quickly, search, span
from tests.web.conftest import SUBTITLES


def downloaded(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path()


def seconds_of(file):
    with av.open(file) as container:
        return container.duration / av.time_base


def test_moments_that_do_not_fit_are_marked(page):
    def answer(route):
        result = route.fetch().json()
        moments = [moment | {"fits": place == 0} for place, moment in enumerate(result["moments"][:3])]
        route.fulfill(json=result | {"moments": moments})

    # Whether a moment fits means nothing under random weights.
    page.route("**/api/search", answer)
    search(page)
    assert ["Doesn't fit" in row for row in page.locator("#moments li").all_inner_texts()] == [False, True, True]


def test_reload_back_and_a_shared_link_bring_the_moment_back(page, tab):
    search(page)
    open_result(page, 1)
    mark(page, 1.5, 3)
    name = page.inner_text("#video-name")
    shared = tab(page.url)
    search(page, "a blue screen")
    page.go_back()
    page.reload()
    for each in (page, shared):
        expect(each.locator("#query")).to_have_value("a red screen")
        expect(each.locator("#moments li").nth(1)).to_have_attribute("aria-current", "true")
        expect(each.locator("#video-name")).to_have_text(name)
        expect(each.locator("#curve")).not_to_have_attribute("d", "")
        expect(each.locator("#video")).to_have_js_property("currentTime", 1.5)
        assert span(each) == (1.5, 3)
    page.go_forward()
    expect(page.locator("#query")).to_have_value("a blue screen")
    expect(page.locator("#tools")).to_be_hidden()


def test_the_player_keeps_nothing_of_an_earlier_search_and_lets_go_of_the_span(page):
    video = page.locator("#video")
    search(page)
    open_result(page)
    search(page, "a blue screen")
    expect(page.locator("#tools")).to_be_hidden()
    open_result(page)
    page.set_viewport_size({"width": 390, "height": 700})
    choose_video(page, "long.mp4")
    expect(page.locator(".moment").first).to_be_in_viewport()
    expect(page.locator("#curve")).to_have_attribute("d", "")
    expect(page.locator("#label-query")).to_have_value("a blue screen")
    assert span(page) == (0, 120) and page.evaluate("document.documentElement.scrollWidth") <= 390
    mark(page, 1, 1.5)
    page.click("#play")
    expect(video).to_have_js_property("currentTime", 1.48)
    mark(page, 1, 30)
    page.click("#play")
    go_to(page, 50)
    page.wait_for_function("() => document.getElementById('video').currentTime > 50.3")


def test_a_corrected_span_and_a_collection_are_taken_away(page, site):
    choose_video(page, "b/clip.mp4")
    mark(page, 2, 5)
    assert seconds_of(downloaded(page, "#download")) == pytest.approx(3, abs=0.3)
    page.click("#collect")
    page.select_option("#scope", label="a/clip.mp4")
    search(page, "=a blue screen")
    open_result(page)
    mark(page, 4, 6)
    page.locator(".collect").first.click()
    page.reload()
    # A key press doesn't wait for its target to show, and the list is hidden until the library has loaded.
    expect(page.locator("#collection-card")).to_be_visible()
    page.get_by_label("Move", exact=True).last.press("ArrowUp")
    page.fill("#export-pad", "1")
    with zipfile.ZipFile(downloaded(page, "#export")) as clips:
        assert [seconds_of(clips.open(name)) for name in clips.namelist()] == pytest.approx([4, 5], abs=0.3)
    page.select_option("#export-format", "csv")
    rows = list(csv.reader(downloaded(page, "#export").read_text().splitlines()))[1:]
    assert [row[:4] for row in rows] == [
        [str(site.videos / "a/clip.mp4"), "3.000", "7.000", "'=a blue screen"],
        [str(site.videos / "b/clip.mp4"), "1.000", "6.000", ""],
    ]
    page.select_option("#export-format", "joined")
    assert seconds_of(downloaded(page, "#export")) == pytest.approx(9, abs=0.5)
    for timeline in ("xml", "fcpxml", "otio", "edl"):
        page.select_option("#export-format", timeline)
        text = downloaded(page, "#export").read_text()
        assert "a/clip.mp4" in text and "b/clip.mp4" in text
    page.select_option("#export-format", "clips")
    page.check("#export-copy")
    downloaded(page, "#export")
    expect(page.locator("#alert")).to_contain_text("key frame")


def test_collected_moments_keep_their_identity_and_score_and_move_anywhere(page):
    def answer(route):
        result = route.fetch().json()
        moment = result["moments"][0] | {"video": video, "start": 1, "end": 4, "score": 0.25}
        route.fulfill(json=result | {"moments": [moment]})

    video, rows = page.locator("#scope option").nth(1).get_attribute("value"), page.locator("#collection li")
    page.route("**/api/search", answer)
    for query in ("first", "second", "third"):
        search(page, query)
        open_result(page)
        mark(page, 1, 2 + len(query) / 10)
        page.click("#collect")
    expect(rows).to_contain_text(["first", "second", "third"])
    rows.first.locator(".plain").click()
    mark(page, 2, 5)
    page.click("#update-collected")
    rows.first.get_by_label("Move").drag_to(rows.last)
    rows.first.get_by_text("Remove").click()
    page.keyboard.press("Control+z")
    expect(rows).to_contain_text(["second", "third", "first"])
    page.select_option("#export-format", "csv")
    exported = list(csv.reader(downloaded(page, "#export").read_text().splitlines()))[1:]
    assert [(row[3], row[2], row[5]) for row in exported] == [
        (query, end, "0.2500") for query, end in (("second", "2.600"), ("third", "2.500"), ("first", "5.000"))
    ]


def test_on_a_phone_a_double_click_plays_its_own_result_and_no_notice_covers_the_player(page):
    job = {"id": "1", "kind": "train", "state": "running", "log": ["Epoch 1"], "task": "Training", "share_done": 0.5}
    page.set_viewport_size({"width": 390, "height": 640})
    search(page)
    clicks = page.evaluate_handle("[]")
    page.evaluate("(clicks) => document.body.addEventListener('click', ({ target }) => clicks.push(target))", clicks)
    page.locator(".moment").first.dblclick(delay=50)
    expect(page.locator("#video")).to_have_js_property("paused", False)
    assert clicks.evaluate("(all) => all.every((each) => each.closest('#moments li:first-child .moment'))")
    page.route("**/api/state", lambda route: route.fulfill(json=route.fetch().json() | {"job": job}))
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.locator("#job")).to_be_in_viewport()
    page.evaluate("document.getElementById('editor').scrollIntoView()")
    screen, card = (page.locator(name).bounding_box() for name in (".screen", "#job"))
    assert 0 <= screen["y"] < screen["y"] + screen["height"] <= card["y"]
    page.unroute_all(behavior="ignoreErrors")


def test_videos_that_are_added_renamed_or_overwritten_are_noticed(page, site, tmp_path):
    video, renamed = site.videos / "b/clip.mp4", site.videos / "b/renamed.mp4"
    original = shutil.copy(video, tmp_path)
    poll_quickly(page)
    choose_video(page, "b/clip.mp4")
    search(page)
    open_result(page)
    try:
        video.rename(renamed)
        expect(page.locator("#video-name")).to_have_text("b/renamed.mp4")
        expect(page.locator(".moment").first).to_contain_text("b/renamed.mp4")
        write_scenes(tmp_path / "other.mp4", [("white", 2)])
        renamed.write_bytes((tmp_path / "other.mp4").read_bytes())
        expect(page.locator("#screen-note")).to_have_text("This video has changed or gone.")
        expect(page.locator("#save")).to_be_disabled()
        expect(page.locator("#job-outcome")).to_have_text("4 ready.")
        page.select_option("#scope", index=0)
        expect(page.locator("#found-by")).to_contain_text("in 4 videos")
    finally:
        renamed.unlink(missing_ok=True)
        shutil.copy(original, video)
    expect(page.locator("#scope")).to_contain_text("b/clip.mp4")
    expect(page.locator("#found-by")).to_contain_text("in 4 videos")


def test_speech_shows_its_words_and_a_transcript_that_plays(page, site):
    (subtitles := site.videos / "a/talk.srt").write_text(SUBTITLES)
    try:
        choose_video(page, "a/talk.mp4")
        line = page.locator("#transcript button", has_text="moved to Friday")
        line.click(modifiers=["Shift"])
        assert span(page) == (6, 11)
        line.click()
        expect(page.locator("#transcript [aria-current]")).to_contain_text("Friday")
        page.select_option("#scope", index=0)
        page.uncheck("#by-picture")
        search(page, '"moved to Friday"')
        expect(page.locator(".words").first).to_contain_text("Said")
        expect(page.locator(".words mark").last).to_contain_text("Friday")
        assert "by=speech" in page.url
    finally:
        subtitles.unlink()


def test_a_picture_and_all_occurrences_get_the_commands_answer(page, site, tmp_path):
    Image.new("RGB", (64, 48), (220, 30, 30)).save(tmp_path / "red.png")
    (tmp_path / "broken.png").write_text("no picture")
    page.set_input_files("#picture-file", tmp_path / "broken.png")
    expect(page.locator("#alert")).to_contain_text("not a picture")
    choose_video(page, "long.mp4")
    dropped = page.evaluate_handle(
        """(bytes) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], "red.png", { type: "image/png" }));
            return transfer;
        }""",
        list((tmp_path / "red.png").read_bytes()),
    )
    page.dispatch_event("#found", "drop", {"dataTransfer": dropped})
    expect(page.locator("#picture")).to_be_visible()
    page.check("#all")
    expect(page.locator("#found")).to_have_attribute("aria-busy", "false")
    with page.expect_response("**/api/search") as answer:
        page.reload()
    expect(page.locator("#picture img")).to_have_js_property("naturalWidth", 144)
    flags = ["--image", tmp_path / "red.png", "--all", "--workspace", site.workspace, "--json"]
    printed = run_here("localize", site.videos / "long.mp4", *flags).json["results"][0]["moments"]
    served = answer.value.json()["moments"]
    assert [(each["start"], each["end"]) for each in served] == [(each["start"], each["end"]) for each in printed]
    assert answer.value.request.post_data_json["all"] and served[0]["start"] >= 59
    expect(page.locator(".moment")).to_have_count(len(printed))
    assert served[0]["start"] <= served[0]["peak"] <= served[0]["end"]
    # In plain colours all frames are alike, so the best one is moved to where it can be told from the start.
    later = answer.value.json() | {"moments": [served[0] | {"peak": 100}]}
    page.route("**/api/search", lambda route: route.fulfill(json=later))
    page.reload()
    open_result(page)
    assert 99 <= page.evaluate("document.getElementById('video').currentTime") < 110


def test_a_search_and_an_export_show_what_they_wait_for(page):
    activity = {"task": "Downloading the model (90 MB)", "share_done": 0.25, "seconds_left": 30}
    held = []
    page.route("**/api/search", lambda route: held.append(route))
    page.route("**/api/state", lambda route: route.fulfill(json=route.fetch().json() | {"activity": activity}))
    page.fill("#query", "a red screen")
    page.press("#query", "Enter")
    expect(page.locator("#activity")).to_contain_text("Downloading the model (90 MB)25%, 30 s left")
    held[0].continue_()
    expect(page.locator("#activity")).to_be_hidden()
    exporting = {"task": "Cutting", "share_done": 0.5}
    page.route("**/api/exports", lambda route: held.append(route))
    page.route("**/api/state", lambda route: route.fulfill(json=route.fetch().json() | {"exporting": exporting}))
    page.locator(".collect").first.click()
    page.click("#export")
    expect(page.locator("#activity")).to_contain_text("Cutting50%")
    held[1].abort()
    page.unroute_all(behavior="ignoreErrors")


def test_the_library_shows_pictures_and_filters_by_folder(page):
    page.click("#show-library")
    expect(page.locator("#library-count")).to_have_text("4 ready")
    page.select_option("#folder", "a")
    page.reload()
    expect(page.locator("#videos .path")).to_have_text(["a/clip.mp4", "a/talk.mp4"])
    expect(page.locator("#videos img").first).to_have_js_property("naturalHeight", 144)
    page.locator("#videos .plain").last.click()
    expect(page.locator("#video-name")).to_have_text("a/talk.mp4")


def test_filters_narrow_a_search_and_live_in_the_address(page):
    page.click("#filters summary")
    page.fill("#filter-folder", "/a")
    page.fill("#filter-name", "cl*")
    page.fill("#query", "a red screen")
    page.press("#query", "Enter")
    expect(page.locator(".moment").first).to_contain_text("clip.mp4")
    page.reload()
    expect(page.locator("#filters summary")).to_have_text("Filters (2)")
    expect(page.locator(".moment").first).to_be_visible()
    assert all("a/clip.mp4" in text for text in page.locator(".moment").all_text_contents())
    page.fill("#filter-since", "yesterday")
    page.press("#filter-since", "Enter")
    expect(page.locator("#found-error")).to_contain_text("not a date")
