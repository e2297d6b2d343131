"""A table of events in the place of a model: another coder's labels, or an export."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from grounding.annotations import Annotation, AnnotationFile, clean
from grounding.codes import code_key
from grounding.evaluation.agreement import Event, agreement
from grounding.moments import Moment
from workflows.datasets.dataset import Dataset
from workflows.datasets.labelled_videos import labelled_videos
from workflows.extraction.finding import FeatureFinder
from workflows.library.names import match_names
from workflows.retrieval.scoring import Answers
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.progress import counted, some_of
from workflows.workspace.videos import VideoFile


def compare_table(
    context: Context, files: Sequence[AnnotationFile], dataset: Dataset, table: AnnotationFile
) -> tuple[Answers, dict[str, Any]]:
    """The table's answer to each pair, and its agreement with the labels on the labelled videos."""
    truth = clean([row for file in files for row in file.rows]).rows
    rows = sorted(_on_labelled_videos(context, table, truth), key=lambda row: -row.number("score", 0.0))
    by_pair: dict[tuple[str, str], list[Moment]] = defaultdict(list)
    for row in rows:
        by_pair[row.video, code_key(row.query)] += [Moment(*span, row.number("score", 0.0)) for span in row.windows]
    answers = [tuple(by_pair[pair.row.video, code_key(pair.row.query)]) for pair in dataset.pairs]

    known, durations = _durations(context, files, dataset), dict[str, float]()
    for row in (*truth, *rows):
        last_end = max(durations.get(row.video, 0.0), *(end for _, end in row.windows))
        durations[row.video] = known.get(row.video) or last_end
    spellings = {code_key(row.query): row.query for row in reversed([*truth, *rows])}
    true_events, found_events = (
        [Event(row.video, spellings[code_key(row.query)], span, row.is_point) for row in own for span in row.windows]
        for own in (truth, rows)
    )
    overall, by_code = agreement(true_events, found_events, durations)
    codes = {code: asdict(figures) for code, figures in by_code.items()}
    return answers, {"all": asdict(overall), "codes": codes, "durations_estimated": len(known) < len(durations)}


def _on_labelled_videos(context: Context, table: AnnotationFile, truth: Sequence[Annotation]) -> list[Annotation]:
    """With the labels' names for the videos. Nothing is known of the table's other videos."""
    labelled, own = ([*dict.fromkeys(row.video for row in rows)] for rows in (truth, table.rows))
    # Either table may be the one that gives more of a path.
    names = {video.path: name for name, video in match_names(labelled, map(VideoFile.named, own)).items()}
    rest = match_names([name for name in own if name not in names], map(VideoFile.named, labelled))
    names |= {name: video.path for name, video in rest.items() if video.path not in names.values()}
    if not names:
        raise InputError(f"{table.path} has none of the labelled videos ({some_of(labelled)}), but {some_of(own)}.")
    if others := len(own) - len(names):
        context.progress.say(f"Left out {counted(others, 'video')} of {table.path} that the labels don't have.")
    rows = [replace(row, video=names[row.video]) for row in table.rows if row.video in names]
    if confirmed := sum(row.cell("status") == "confirmed" for row in rows):
        context.progress.warn(f"{confirmed:,} of the events were confirmed by you, so these are not a model's figures.")
    return rows


def _durations(context: Context, files: Sequence[AnnotationFile], dataset: Dataset) -> dict[str, float]:
    """By name, as the labels or the workspace's features give them. Kappa counts the time without events too."""
    finder, known = FeatureFinder(context), dict[str, float]()
    for file in files if finder.sets else ():
        with suppress(InputError):  # A name that fits two videos has no duration.
            videos = labelled_videos(context, file, finder.imports)
            found = finder.find(finder.sets, list(videos.values()))
            known |= {name: found[video.id].duration_seconds for name, video in videos.items() if video.id in found}
    known |= {pair.row.video: pair.row.duration_seconds for pair in dataset.pairs if pair.row.duration_seconds}
    return {name: seconds for name, seconds in known.items() if seconds}
