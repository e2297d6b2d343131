"""Finding videos' tracks, and extracting those that are missing."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from grounding.timed_text import TextTrack, TimedText
from workflows.extraction.misread import drop_misread
from workflows.extraction.tracks.recipe import TrackRecipe
from workflows.extraction.tracks.recognition import recognise_missing
from workflows.extraction.tracks.registry import (
    RECIPES,
    chosen_recipe,
    remembered_tracks,
    takes_audio,
    track_set,
    track_sets,
)
from workflows.extraction.tracks.store import SUBTITLES, TrackFile, TrackRecord
from workflows.extraction.tracks.subtitles import ensure_streams, ensure_subtitles
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError, PipelineError
from workflows.workspace.progress import SILENT
from workflows.workspace.videos import Failure, VideoFile


def ensure_tracks(
    context: Context, videos: Sequence[VideoFile], tracks: Collection[TextTrack], recognise: Collection[TextTrack]
) -> tuple[dict[str, list[TrackFile]], list[Failure]]:
    """By id, each video's timed texts that have words. Subtitles in several languages are a text each.

    Subtitles are always read. The tracks in `recognise` are extracted where they are missing, if the context allows.
    One video is recognised again when the model or the language has changed. A library waits for `extract_tracks`.
    """
    found, failures = _ensure(context, videos, tracks, recognise, redo=len(videos) == 1)
    # For one video it costs little to read its files, and to make a damaged one again.
    if len(videos) == 1 and not all([file.is_whole() for files in found.values() for file in files]):  # noqa: C419
        return _ensure(context, videos, tracks, recognise, redo=True)
    return found, failures


def _ensure(
    context: Context,
    videos: Sequence[VideoFile],
    tracks: Collection[TextTrack],
    recognise: Collection[TextTrack],
    redo: bool,
) -> tuple[dict[str, list[TrackFile]], list[Failure]]:
    if not tracks:
        return {}, []
    drop_misread(context, track_sets(context.workspace), videos)
    held, unreadable = ensure_streams(context, videos)
    found = ensure_subtitles(context, videos, held) if "speech" in tracks else {}
    errors = {id_: error for id_, error in unreadable.items() if recognise and id_ not in found}
    subtitled = set(found)
    for recipe in (chosen_recipe(context, track) for track in RECIPES if track in tracks):
        own = [video for video in videos if video.id in held and recipe.applies_to(held[video.id])]
        own = [video for video in own if not (recipe.yields_to_subtitles and video.id in subtitled)]
        done = _recognised(context, recipe, own, held)
        if recipe.track in recognise and (lacking := [video for video in own if redo or video.id not in done]):
            errors |= recognise_missing(context, recipe, lacking, held)
            done |= _recognised(context, recipe, lacking, held)
        for id_, files in done.items():
            found[id_] = found.get(id_, []) + files
    failures = [Failure(video.path, errors[video.id]) for video in videos if video.id in errors]
    return {id_: files for id_, files in found.items() if files}, failures


def _recognised(
    context: Context, recipe: TrackRecipe, videos: Sequence[VideoFile], held: Mapping[str, TrackRecord]
) -> dict[str, list[TrackFile]]:
    """By id, for the videos that are done. Until one is done with the chosen recipe, an earlier one's words serve."""
    chosen = track_set(context.workspace, recipe.id)
    others = [each for each in track_sets(context.workspace) if each.source == chosen.source and each.id != chosen.id]
    found = {}
    for video in videos:
        for tracks in (chosen, *others):
            if record := tracks.find(video.id, held[video.id].made_from):
                found[video.id] = tracks.files(record)
                break
    return found


def stored_tracks(
    context: Context, videos: Sequence[VideoFile], held: dict[str, TrackRecord]
) -> dict[str, list[TrackFile]]:
    """By id, the texts that there are without recognising any."""
    found = ensure_subtitles(context, videos, held)
    for recipe in (chosen_recipe(context, track) for track in RECIPES):
        for id_, files in _recognised(context, recipe, [video for video in videos if video.id in held], held).items():
            found[id_] = found.get(id_, []) + files
    return found


def extract_tracks(context: Context, videos: Sequence[VideoFile]) -> tuple[dict[str, int], list[Failure]]:
    """Bring the workspace's tracks up to date. Returns how many videos have words from each source."""
    recognise = remembered_tracks(context.workspace)
    found, failures = _ensure(context, videos, {"speech", *recognise}, recognise, redo=True)
    counts = Counter[str](source for video in videos for source in {file.source for file in found.get(video.id, ())})
    sources = [SUBTITLES, *(recipe.source for track, recipe in RECIPES.items() if track in recognise)]
    return {source: counts[source] for source in sources}, failures


def transcript(context: Context, video: VideoFile, track: TextTrack = "speech") -> tuple[TimedText, str]:
    """One video's words, recognised now if need be, and their source. Without any words, it has no cues."""
    context = replace(context, compute=replace(context.compute, retry_failed=True))
    found, failures = ensure_tracks(context, [video], [track], [track])
    if unrecognised(context, [video], track):
        raise PipelineError(str(failures[0]) if failures else f"{video.path} has not been read yet.")
    if failures:
        raise InputError(str(failures[0]))
    for file in found.get(video.id, ()):
        return file.load(), file.source
    return TimedText(track, (), 0.0, ""), RECIPES[track].source


def unrecognised(context: Context, videos: Sequence[VideoFile], track: TextTrack) -> list[VideoFile]:
    """The videos that may have words in this track, and whose words are not known yet."""
    # Whoever searches has been told of any broken subtitles already.
    context, recipe = replace(context, progress=SILENT), chosen_recipe(context, track)
    held, _ = ensure_streams(context, videos)
    own = [video for video in videos if video.id in held and recipe.applies_to(held[video.id]) and video.is_on_disk]
    subtitled = ensure_subtitles(context, own, held) if recipe.yields_to_subtitles else {}
    done = _recognised(context, recipe, own, held)
    return [video for video in own if video.id not in subtitled and video.id not in done]


def unsearched_sound(context: Context, videos: Sequence[VideoFile]) -> list[VideoFile]:
    """The videos that have sound, no subtitles, and no transcript yet."""
    return unrecognised(context, videos, "speech")


def is_audio_only(context: Context, video: VideoFile) -> bool:
    return any(not record.has_picture for record in ensure_streams(context, [video])[0].values())


def with_picture(context: Context, videos: Sequence[VideoFile]) -> Sequence[VideoFile]:
    """Without the audio files that speech has brought into the library."""
    if not takes_audio(context.workspace):
        return videos
    held, _ = ensure_streams(context, videos)
    return [video for video in videos if video.id not in held or held[video.id].has_picture]
