"""Labels are people's work: no ordinary slip loses one, and the page says truly what is saved."""

import re

import pytest

from tests.web.browsing import (
    MARKUP,
    choose_video,
    expect,
    go_to,
    label_button,
    mark,
    on_disk,
    open_result,
    save_label,
    search,
    span,
)


def test_a_double_click_deletes_one_label_and_every_change_is_undone_in_order(page, site):
    choose_video(page, "a/clip.mp4")
    for start, text in enumerate(["first", MARKUP, "third"]):
        save_label(page, start, start + 1, text)
    states = [on_disk(site.workspace)[:2], on_disk(site.workspace)]
    label_button(page, "first", "Edit").click()
    save_label(page, 5, 6, "changed")
    states.append(on_disk(site.workspace))
    label_button(page, "third", "Delete").dblclick(delay=300)
    expect(page.locator("#undo")).to_have_text("Undo delete")
    assert on_disk(site.workspace) == [("changed", 5, 6), (MARKUP, 1, 2)]
    page.reload()
    for kind in ("delete", "change", "save"):
        for _ in range(3 if kind == "save" else 0):  # The edit's words, its end and its start.
            expect(page.locator("#undo")).to_have_text(re.compile("Undo (typing|marking)"))
            page.click("#undo")
        expect(page.locator("#undo")).to_have_text(f"Undo {kind}")
        with page.expect_response("**/api/labelling/changes/*"), page.expect_response("**/api/labelling"):
            page.click("#undo")
        assert on_disk(site.workspace) == states.pop()
        expect(page.locator("#redo")).to_have_text(f"Redo {kind}")


def test_undo_starts_with_the_span_says_what_it_did_and_keeps_to_its_tab(page, site, tab):
    choose_video(page, "a/clip.mp4")
    save_label(page, 1, 3, "first")
    save_label(page, 5, 7, "second")
    both, alert = on_disk(site.workspace), page.locator("#alert")
    handle = page.locator("#end-handle").bounding_box()
    page.mouse.move(handle["x"] + 5, handle["y"] + 30)
    page.mouse.down()
    page.mouse.move(handle["x"] + 90, handle["y"] + 30, steps=4)
    page.mouse.up()
    dragged = span(page)
    page.keyboard.down("Control")
    for _ in range(11):
        page.keyboard.down("z")
    page.keyboard.up("z")
    page.keyboard.up("Control")
    expect(alert).to_contain_text("Undone: moving the span's ends")
    assert span(page) == (5, 7) != dragged and on_disk(site.workspace) == both
    page.keyboard.press("Control+z")
    expect(alert).to_contain_text("Undone: adding the label “second”")
    assert on_disk(site.workspace) == both[:1]
    page.keyboard.press("Control+Shift+z")
    expect(alert).to_contain_text("Redone: adding the label “second”")
    assert on_disk(site.workspace) == both

    other = tab(site.url)
    label_button(other, "second", "Edit").click()
    expect(other.locator("#undo")).to_be_hidden()
    save_label(other, 5, 8, "theirs")
    page.click("#undo")
    expect(alert).to_contain_text("changed elsewhere")
    assert on_disk(site.workspace) == [both[0], ("theirs", 5, 8)]


def test_adding_and_correcting_are_two_acts_and_labels_play_from_the_timeline(page, site):
    search(page)
    open_result(page)
    save_label(page, 1, 4, "a red screen")
    page.fill("#label-query", "a secnod sentence")
    page.press("#label-query", "Enter")
    expect(page.locator("#save-question")).to_contain_text("or update “a red screen”")
    page.keyboard.press("Enter")
    expect(page.locator("#saved")).to_have_text("Saved.")
    page.fill("#label-query", "a second sentence")
    page.get_by_role("button", name="Update “a secnod sentence”").click()
    expect(page.locator(".label-mark")).to_have_text(["a red screen", "a second sentence"])
    assert on_disk(site.workspace) == [("a red screen", 1, 4), ("a second sentence", 1, 4)]
    save_label(page, 6, 8, "later")
    for label, its_span in (
        (page.locator(".label-mark").first, (1, 4)),
        (page.locator("#labels .plain").first, (6, 8)),
    ):
        label.click()
        expect(page.locator("#video")).to_have_js_property("paused", False)
        assert span(page) == its_span and page.is_hidden("#editing")


def test_an_unsaved_correction_can_be_had_back(page):
    search(page)
    open_result(page)
    mark(page, 1.5, 2.5)
    for leave in (lambda: open_result(page, 1), lambda: search(page, "a blue screen")):
        leave()
        expect(page.locator("#alert")).to_contain_text("You left “a red screen”, 0:01.5 \u2013 0:02.5 without saving")
        page.click("#offer")
        expect(page.locator("#moments li").first).to_have_attribute("aria-current", "true")
        expect(page.locator("#times")).to_have_text("0:01.5 \u2013 0:02.5")


def test_a_stray_s_saves_nothing(page, site):
    search(page)
    for keys, focus in (("s", "#scope"), ("s", None), ("is", None)):
        choose_video(page, "long.mp4")
        page.focus(focus) if focus else page.locator("#scope").blur()
        for key in keys:
            page.keyboard.press(key)
            page.keyboard.press("F2")  # It ends a run of letters, as a pause does.
        assert page.evaluate("document.activeElement.id") == ("scope" if focus else "query")
    save_label(page, 1, 2, "meant")
    assert on_disk(site.workspace) == [("meant", 1, 2)]


def test_an_edit_has_a_start_an_end_and_cancel(page, site):
    choose_video(page, "a/clip.mp4")
    save_label(page, 1, 3, "first")
    label_button(page, "first", "Edit").click()
    expect(page.locator("#editing")).to_contain_text("Editing the label “first”")
    mark(page, 7, 8)
    page.click("#cancel")
    expect(page.locator("#editing")).to_be_hidden()
    label_button(page, "first", "Edit").click()
    save_label(page, 1, 4, "first")
    expect(page.locator("#editing")).to_be_hidden()
    save_label(page, 2, 5, "first", "#save")
    save_label(page, 8, 9, "first")
    assert on_disk(site.workspace) == [("first", 1, 4), ("first", 2, 5), ("first", 8, 9)]


def test_a_corrected_result_is_one_label_also_after_a_reload(page, site):
    search(page)
    open_result(page)
    accept = page.locator(".accept").first
    mark(page, 1, 4)
    # The second key comes before the first save has been answered.
    held = []
    page.route("**/api/labels?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/api/labels?*"):
        page.keyboard.press("s")
        page.locator("#end-handle").press("ArrowRight")
    page.keyboard.press("s")
    page.keyboard.press("F2")
    held[0].continue_()
    expect(page.locator("#update")).to_be_focused()
    page.keyboard.press("Enter")
    expect(accept).to_have_text("Saved")
    page.reload()
    expect(accept).to_have_text("Saved")
    page.locator("#end-handle").press("ArrowRight")
    expect(accept).to_have_text("Update")
    accept.click()
    expect(accept).to_have_text("Saved")
    open_result(page, 1)
    expect(accept).to_be_disabled()
    assert on_disk(site.workspace) == [("a red screen", 1, 4.2)]
    expect(page.locator("#labels .tag")).to_have_text("Accepted")


def test_saved_is_said_only_of_what_is_on_disk(page):
    search(page)
    open_result(page)
    saved, accept = page.locator("#saved"), page.locator(".accept").first
    accept.click()
    expect(saved).to_have_text("Saved.")
    page.fill("#label-query", "?!")
    expect(saved).to_have_text("")
    page.click("#update")
    expect(page.locator("#save-error")).to_contain_text("Not saved")
    expect(saved).to_have_text("")
    open_result(page, 1)
    expect(accept).to_have_text("Saved")
    label_button(page, "a red screen", "Delete").click()
    expect(accept).to_have_text("Accept")


def test_a_label_that_another_tab_changed_can_still_be_corrected(page, site, tab):
    choose_video(page, "a/clip.mp4")
    save_label(page, 1, 3, "first")
    label_button(page, "first", "Edit").click()
    page.fill("#label-query", "mine")
    # So that this tab hears of the other's change only by failing.
    page.route("**/api/state", lambda route: route.abort())
    other = tab(site.url)
    label_button(other, "first", "Edit").click()
    expect(other.locator("#video")).to_be_visible()
    save_label(other, 1, 4, "theirs")
    page.click("#update")
    expect(page.locator("#save-error")).to_contain_text("Not saved")
    expect(page.locator("#editing")).to_contain_text("has meanwhile become “theirs”")
    page.unroute("**/api/state")
    page.reload()
    expect(page.locator("#editing")).to_contain_text("theirs")
    page.click("#update")
    expect(page.locator("#saved")).to_have_text("Saved.")
    expect(other.locator("#labels")).to_contain_text("mine")
    assert on_disk(site.workspace) == [("mine", 1, 3)]


def test_typing_is_a_query_and_single_keys_are_shortcuts(page, site):
    video = page.locator("#video")
    search(page)
    for query in ("soup is poured", "is it so", "a person sits"):
        open_result(page)
        before = span(page)
        go_to(page, 0.7)
        page.keyboard.type(query, delay=20)
        expect(page.locator("#query")).to_have_value(query)
        assert span(page) == before
    choose_video(page, "a/clip.mp4")
    page.keyboard.type("lots of soup", delay=20)
    expect(page.locator("#query")).to_have_value("lots of soup")
    expect(page.locator("#video-name")).to_have_text("a/clip.mp4")
    page.locator("#query").blur()
    for seconds, key in ((1, "i"), (9, "o")):
        go_to(page, seconds)
        page.keyboard.press(key)
    page.keyboard.press("p")
    expect(video).to_have_js_property("paused", False)
    page.keyboard.press("s")
    expect(page.locator("#saved")).to_have_text("Saved.")
    assert on_disk(site.workspace) == [("a person sits", 1, 9)]
    open_result(page)
    go_to(page, 2.5)
    for paused in (False, True):
        page.keyboard.press("Space")
        expect(video).to_have_js_property("paused", paused)
    assert 2.5 <= video.evaluate("video => video.currentTime") < 6


def test_notes_survive_and_a_bad_row_costs_only_itself(page, site):
    path, video = site.workspace / "labels.csv", site.videos / "a/clip.mp4"
    path.write_text(f"video,start,end,query,notes\n{video},1,2,good,check this\n{video},soon,2,bad,keep me\n")
    expect(page.locator("#labels-problem")).to_contain_text("line 3")
    expect(page.locator("#labels li")).to_contain_text(["notes: check this"])
    label_button(page, "good", "Delete").click()
    expect(page.locator("#labels li")).to_have_count(0)
    page.click("#undo")
    expect(page.locator("#labels li")).to_contain_text(["notes: check this"])
    assert "soon,2,bad,,,,keep me" in path.read_text()
    path.write_text("no header at all\n")
    expect(page.locator("#labels-problem")).to_contain_text("Nothing is lost")
    expect(page.locator("#labels-empty")).to_be_hidden()


def test_handles_lie_apart_stay_where_grabbed_and_the_zoom_follows(page):
    choose_video(page, "long.mp4")
    mark(page, 60, 60.2)
    start, end = (page.locator(f"#{which}-handle").bounding_box() for which in ("start", "end"))
    assert start["x"] + start["width"] <= end["x"]
    x, y = end["x"] + end["width"] - 3, end["y"] + 30
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 10, y)
    page.mouse.up()
    assert span(page) == pytest.approx(
        (60, 60.2 + 10 * 120 / page.locator("#timeline").bounding_box()["width"]), abs=0.1
    )
    page.click("#zoom")
    for _ in range(6):
        page.locator("#end-handle").press("Shift+ArrowRight")
    track, handle = (page.locator(name).bounding_box() for name in ("#timeline", "#end-handle"))
    assert handle["x"] < track["x"] + track["width"] - 20
    expect(page.locator("#zoom")).to_have_attribute("aria-pressed", "true")
