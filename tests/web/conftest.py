import shutil
from types import SimpleNamespace

import pytest
from starlette.testclient import TestClient

from tests.support.commands import run_here, serving, write_scenes

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SUBTITLES = """\
1
00:00:01,000 --> 00:00:04,000
Good morning, <everyone> & welcome.

2
00:00:06,000 --> 00:00:11,000
The exam has been moved to Friday.
"""


@pytest.fixture
def half_extracted(library, tiny_tower, workspace, tmp_path):
    """A copy of the library, of which one video has features."""
    videos = shutil.copytree(library, tmp_path / "videos", ignore=shutil.ignore_patterns("*.csv"))
    run_here("extract", "--videos", videos / "clip0.mp4", "--backbone", tiny_tower)
    return videos


@pytest.fixture
def served_here(workspace, monkeypatch):
    """Calls a function with a client of a server in this process."""

    def serve(use, *arguments):
        monkeypatch.setattr(
            "uvicorn.Server.run", lambda server, _: use(TestClient(server.config.app, "http://localhost"))
        )
        run_here("serve", "--port", 0, *arguments)

    return serve


@pytest.fixture(scope="package")
def browser():
    from tests.web.browsing import TIMEOUT_MILLISECONDS, expect, sync_api

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on PATH")
    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def tab(browser):
    """Opens an address in a new tab. Afterwards no script may have failed, nor any request have left the machine."""
    from tests.web.browsing import TIMEOUT_MILLISECONDS

    def open_tab(url):
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.goto(url)
        return page

    context, errors, requests = browser.new_context(), [], []
    context.set_default_timeout(TIMEOUT_MILLISECONDS)
    context.on("request", lambda request: requests.append(request.url))
    yield open_tab
    titles = {page.title() for page in context.pages}
    context.close()
    assert errors == [] and titles <= {"pipeline"}
    assert [url for url in requests if not url.startswith(("http://127.0.0.1:", "data:"))] == []


@pytest.fixture(scope="package")
def site(browser, library, tiny_tower, tmp_path_factory):
    """One server for the tests that leave its videos as they found them."""
    folder = tmp_path_factory.mktemp("site")
    videos, workspace = folder / "videos", folder / "workspace"
    for number, name in enumerate(["a/clip.mp4", "a/talk.mp4", "b/clip.mp4"]):
        (videos / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library / f"clip{number}.mp4", videos / name)
    write_scenes(videos / "long.mp4", [("blue", 60), ("red", 60)])
    run_here("extract", "--videos", videos, "--backbone", tiny_tower, "--workspace", workspace)
    with serving("--workspace", workspace) as (_, url):
        yield SimpleNamespace(url=url, videos=videos, workspace=workspace)


@pytest.fixture
def page(site, tab):
    """The shared server's page, without labels."""
    (site.workspace / "labels.csv").unlink(missing_ok=True)
    opened = tab(site.url)
    opened.wait_for_selector("#scope option:nth-child(5)", state="attached")
    return opened
