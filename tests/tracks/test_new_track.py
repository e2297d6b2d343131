"""A track needs only its recipe and an entry in the registry. Storing, claiming and retrying come with those."""

from dataclasses import replace

from extractors.errors import VideoError
from extractors.timed_text.lines import Line
from tests.support.videos import write_video
from workflows.extraction.tracks import ensure_tracks
from workflows.extraction.tracks.recipe import TrackRecipe
from workflows.extraction.tracks.registry import RECIPES
from workflows.library.library import Library
from workflows.workspace.context import ComputeOptions, Context
from workflows.workspace.folder import WorkspaceFolder


def test_a_new_track_is_stored_once_and_its_failure_stands_until_a_retry(tmp_path, workspace, monkeypatch):
    read, broken = [], {"bad"}

    class Names(TrackRecipe):
        track, source, title, activity = "names", "file names", "The name", "Naming"
        of = classmethod(lambda cls, choice: cls("toy"))
        applies_to = staticmethod(lambda streams: True)

        def ensure_model(self):
            pass

        def reader(self, threads):
            return self

        def read(self, decoder, path, duration_seconds, on_progress):
            read.append(path.stem)
            if path.stem in broken:
                raise VideoError("it has no name.")
            return [Line(0, duration_seconds, path.stem)]

    def words(**compute):
        own = replace(context, workspace=WorkspaceFolder(), compute=ComputeOptions(**compute))
        found, failures = ensure_tracks(own, videos, ["names"], ["names"])
        texts = sorted((file.source, file.load().cues[0].text) for (file,) in found.values())
        return texts, [failure.error for failure in failures]

    monkeypatch.setitem(RECIPES, "names", Names)
    for seconds, name in enumerate(["bad", "good"], 1):
        write_video(tmp_path / f"videos/{name}.mp4", seconds=seconds, fps=1)
    videos, _ = Library(context := Context(WorkspaceFolder())).add([tmp_path / "videos"])
    assert words() == ([("file names", "good")], ["it has no name."])
    broken.clear()
    assert words() == ([("file names", "good")], ["it has no name."])
    assert words(retry_failed=True) == ([("file names", "bad"), ("file names", "good")], [])
    assert read == ["good", "bad", "bad"]
