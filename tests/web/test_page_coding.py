"""Verdicts, more like this, and the whole way from a search to a coded library."""

import csv
import io
import zipfile

import pipeline
from tests.support.commands import run_here, serving, write_scenes, write_table
from tests.web.browsing import choose_video, expect, mark, open_result, save_label, search, span

RED = "a red screen"


def verdicts(workspace):
    return [(each.start_seconds, each.end_seconds, each.correct) for each in pipeline.Workspace(workspace).labels()]


def judge(page, key, answer="**/api/search"):
    """Returns the span that was judged, once the list has been asked for again."""
    judged = span(page)
    with page.expect_response(answer):
        page.keyboard.press(key)
    expect(page.locator("#found")).to_have_attribute("aria-busy", "false")
    return judged


def listed(page):
    rows = page.locator(".moment")
    return list(zip(rows.locator("strong").all_inner_texts(), rows.locator(".path").all_inner_texts(), strict=True))


def test_from_a_search_to_a_coded_library(tab, workspace, tiny_tower, tmp_path):
    videos = tmp_path / "videos"
    for number in range(4):
        colours = ["green", "red", "blue", "red", "green"]
        scenes = write_scenes(videos / f"{number}.mp4", [(colour, 4 + number) for colour in colours])
        if number == 0:
            write_table(videos / "annotations.csv", [("0.mp4", *scene) for scene in scenes])
    run_here("extract", "--videos", videos, "--backbone", tiny_tower)
    with serving() as (_, url):
        page = tab(url)
        own = page.locator("#moments li", has_text="Your label")
        choose_video(page, "1.mp4")
        search(page, RED)
        # The tower's weights are random, so it takes a correction to make a hit right.
        open_result(page)
        mark(page, 5, 10)
        judge(page, "+")
        expect(own).to_have_count(1)
        page.select_option("#scope", index=0)
        expect(own).to_have_count(3)
        assert listed(page)[:3] == [
            ("0:04.0 – 0:08.0", "0.mp4"),
            ("0:12.0 – 0:16.0", "0.mp4"),
            ("0:05.0 – 0:10.0", "1.mp4"),
        ]
        wrong = listed(page)[3]
        with page.expect_response("**/api/search"):
            page.locator(".reject").nth(3).click()
        expect(page.locator("#found")).to_have_attribute("aria-busy", "false")
        assert wrong not in listed(page) and [each[2] for each in verdicts(workspace)] == [True, False]
        before = listed(page)
        page.evaluate("localStorage.clear()")
        other = tab(url)
        search(other, RED.upper())
        assert listed(other)[:3] == before[:3] and wrong not in listed(other)
        other.close()
        page.click("#offer")
        expect(page.locator("#labels li")).to_have_count(1)

        page.once("dialog", lambda dialog: dialog.accept())
        page.click("#train")
        expect(page.locator("#job-title")).to_have_text("Training finished")
        choose_video(page, "1.mp4")
        expect(page.locator("#lanes li")).to_have_text(["a blue screen", "a green screen", RED])
        # One accepted hit leaves the rest of its video to the model.
        red = page.locator("#lanes li").last
        expect(red.locator(".confirmed")).to_have_count(1)
        expect(red.locator(".predicted")).to_have_count(1)
        red.locator(".predicted").click()
        page.click("#accept")
        expect(red.locator(".confirmed")).to_have_count(2)
        choose_video(page, "2.mp4")
        expect(page.locator("#whole-video")).to_be_visible()
        page.check("#whole-video")
        save_label(page, 0, 6, "a green screen")
        expect(page.locator("#lanes .predicted")).to_have_count(0)
        page.click("#undo")
        page.uncheck("#whole-video")
        page.click("#save")
        expect(page.locator("#lanes .confirmed")).to_have_count(1)
        expect(page.locator("#lanes .predicted")).to_have_count(4)

        page.click("#to-check")
        expect(page.locator("#found-title")).to_have_text("To check")
        expect(page.locator(".moment")).to_have_count(12)
        open_result(page)
        for key, left in (("-", 11), ("+", 10)):
            judged = judge(page, key, "**/api/to-check")
            expect(page.locator(".moment")).to_have_count(left)
            expect(page.locator("#moments li").first).to_have_attribute("aria-current", "true")
            assert verdicts(workspace)[-1] == (*judged, key == "+")

        page.click("#code")
        expect(page.locator("#job-outcome")).to_have_text("10 predicted and 9 confirmed events in 4 videos.")
        with page.expect_download() as download:
            page.click("#job-download")
    with zipfile.ZipFile(download.value.path()) as files:
        assert {"summary.csv", "coded.xlsx", "ethogram.pdf", "elan/3.eaf", "boris/3.xlsx"} <= set(files.namelist())
        events = list(csv.DictReader(io.StringIO(files.read("events.csv").decode())))
    assert [row["status"] for row in events].count("confirmed") == 9 and len(events) == 19


def test_a_key_judges_the_open_hit_and_the_next_one_plays_and_undo_brings_it_back(page, site):
    search(page)
    before = listed(page)
    open_result(page)
    wrong = judge(page, "-")
    assert before[0] not in listed(page)
    expect(page.locator("#moments li").first).to_have_attribute("aria-current", "true")
    right = judge(page, "+")
    expect(page.locator("#moments li").first).to_contain_text("Your label")
    expect(page.locator("#moments li").nth(1)).to_have_attribute("aria-current", "true")
    assert verdicts(site.workspace) == [(*wrong, False), (*right, True)]
    expect(page.locator("#labels .tag")).to_have_text(["Accepted", "Rejected"])
    for left in (1, 0):
        page.keyboard.press("Control+z")
        expect(page.locator("#labels li")).to_have_count(left)
    expect(page.locator(".moment strong")).to_have_text([times for times, _ in before])


def test_many_labels_leave_room_for_hits_and_all_occurrences_say_how_many_there_are(page, site):
    rows = [(site.videos / "long.mp4", n / 2, n / 2 + 0.25, RED) for n in range(120)]
    write_table(site.workspace / "labels.csv", rows[:15])
    search(page)
    expect(page.locator("#moments li", has_text="Your label")).to_have_count(15)
    assert page.locator("#moments .score").count() > 3

    def answer(route):
        result, top = route.fetch().json(), route.request.post_data_json["top"]
        hits = [result["moments"][-1] | {"start": start, "end": end, "labelled": False} for _, start, end, _ in rows]
        # The new labels may renew the ranked search before the box is ticked.
        if route.request.post_data_json["all"]:
            totals.append(result["total"])
        route.fulfill(json=result | {"moments": hits[:top], "total": len(hits)})

    totals = []
    write_table(site.workspace / "labels.csv", rows)
    page.route("**/api/search", answer)
    page.check("#all")
    expect(page.locator("#found-note")).to_contain_text("the first 100 of 120")
    page.click("#more-moments")
    expect(page.locator(".moment")).to_have_count(120)
    expect(page.locator("#more-moments")).to_be_hidden()
    assert min(totals) >= 120
    page.unroute_all(behavior="ignoreErrors")


def test_more_like_this_asks_by_a_span_or_a_hit_alone_or_with_words(page, site):
    choose_video(page, "long.mp4")
    mark(page, 70, 73)
    with page.expect_response("**/api/search") as answer:
        page.click("#more-like")
    example = answer.value.request.post_data_json["like"]
    assert (example["start"], example["end"]) == (70, 73) and str(site.videos) not in answer.value.text()
    flags = ["--like", f"{site.videos / 'long.mp4'}@70-73", "--workspace", site.workspace, "--json"]
    printed = run_here("search", *flags).json["moments"]
    assert [each["start"] for each in answer.value.json()["moments"]] == [each["start"] for each in printed]
    page.reload()
    expect(page.locator("#like")).to_contain_text("Like long.mp4, 1:10.0 – 1:13.0")
    expect(page.locator(".reject").first).to_be_disabled()
    search(page)
    first = listed(page)[0]
    with page.expect_response("**/api/search") as answer:
        page.locator(".more-like").first.click()
    expect(page.locator("#found")).to_have_attribute("aria-busy", "false")
    assert answer.value.request.post_data_json["query"] == RED and first not in listed(page) != []
    by_path = {"like": example | {"video": str(site.videos / "long.mp4")}}
    assert page.request.post(f"{site.url}api/search", data=by_path).status == 404
    page.click("#drop-like")
    expect(page.locator("#like")).to_be_hidden()


def test_a_slowly_typed_word_accepts_nothing(page, site):
    search(page)
    open_result(page)
    page.keyboard.type("so", delay=800)
    expect(page.locator("#query")).to_have_value("so")
    assert verdicts(site.workspace) == []
