"""What the browser tests do as a user would."""

import os

import pytest

from grounding.annotations import read_annotations

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
TIMEOUT_MILLISECONDS = int(os.environ.get("PAGE_TEST_TIMEOUT_MS", 180_000))
MARKUP = '<img src=x onerror="document.title=1">'


def search(page, query="a red screen"):
    page.fill("#query", query)
    with page.expect_response("**/api/search"):
        page.press("#query", "Enter")
    expect(page.locator("#found")).to_have_attribute("aria-busy", "false")


def poll_quickly(page):
    """An idle page asks for news every 1.5 s, and a changed file is noticed only after several of those rounds."""
    page.evaluate(
        """() => {
            const later = window.setTimeout;
            window.setTimeout = (action, delay) => later(action, delay === 1500 ? 300 : delay);
        }"""
    )


def open_result(page, number=0):
    """Leaves it paused."""
    page.locator(".moment").nth(number).click()
    expect(page.locator("#video")).to_have_js_property("paused", False)
    page.evaluate("document.getElementById('video').pause()")


def choose_video(page, name):
    page.focus("#scope")
    page.select_option("#scope", label=name)
    expect(page.locator("#video-name")).to_have_text(name)
    expect(page.locator("#video")).to_be_visible()


def go_to(page, seconds):
    page.locator("#video").evaluate("(video, seconds) => { video.currentTime = seconds }", seconds)


def mark(page, start, end):
    expect(page.locator("#video")).to_be_visible()
    page.evaluate("document.getElementById('video').pause()")
    for seconds, button in ((start, "#mark-start"), (end, "#mark-end")):
        go_to(page, seconds)
        page.click(button)


def span(page):
    return tuple(float(page.get_attribute(f"#{end}-handle", "aria-valuenow")) for end in ("start", "end"))


def save_label(page, start, end, text, button=None):
    mark(page, start, end)
    page.fill("#label-query", text)
    page.click(button) if button else page.press("#label-query", "Enter")
    expect(page.locator("#saved")).to_have_text("Saved.")


def label_button(page, text, button):
    return page.locator("#labels li", has_text=text).get_by_role("button", name=button, exact=True)


def on_disk(workspace):
    path = workspace / "labels.csv"
    rows = read_annotations(path, may_be_empty=True).rows if path.exists() else ()
    return [(row.query, *row.windows[0]) for row in rows]
