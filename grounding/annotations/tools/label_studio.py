"""Label Studio's JSON, JSON-MIN and CSV exports: timeline labels in frames, and labels on the sound in seconds."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from grounding.annotations.annotation import Annotation, Problems, as_number, as_positive
from grounding.annotations.document import InputFile, parse_json
from grounding.annotations.sheet import Sheet
from grounding.annotations.table import Row, matching_columns, plain_row, plain_title, read_rows
from grounding.errors import GroundingError

# The rate in Label Studio's template for timeline labels. An export doesn't hold the project's own.
_USUAL_FPS = 25.0
_VIDEO_KEYS = ("video", "videourl", "videopath", "audio", "url")
_OWN_KEYS = ("annotator", "createdat", "updatedat")


def recognises(document: InputFile) -> bool:
    return any(isinstance(task, dict) and (_is_full(task) or _is_flat(list(task))) for _, task in document.values[:50])


def read(document: InputFile, problems: Problems) -> Iterator[Annotation]:
    return _read_tasks(document.values, problems)


def recognises_sheet(sheet: Sheet) -> bool:
    return _is_flat(list(sheet.header))


def read_sheet(sheet: Sheet, problems: Problems) -> Iterator[Annotation]:
    tasks = []
    for place, cells in sheet.body(problems):
        with problems.at(place):
            values = [parse_json(str(cell)) if str(cell).startswith(("[{", '["')) else cell for cell in cells]
            tasks.append((place, dict(zip(map(str, sheet.header), values, strict=False))))
    return _read_tasks(tasks, problems)


def _is_full(task: dict[str, Any]) -> bool:
    annotations = task.get("annotations")
    return (
        isinstance(task.get("data"), dict)
        and isinstance(annotations, list)
        and all(isinstance(annotation, dict) and "result" in annotation for annotation in annotations)
    )


def _is_flat(keys: list[object]) -> bool:
    return "annotation_id" in keys and "annotator" in keys and "start" not in matching_columns(keys)


def _read_tasks(tasks: Iterable[tuple[str, Any]], problems: Problems) -> Iterator[Annotation]:
    rows, others = [], []
    for place, task in tasks:
        with problems.at(place):
            try:
                data = {plain_title(key): value for key, value in task.get("data", task).items()}
                if "data" not in task:
                    _check_flattened(task, problems)
                for region in _regions(task):
                    found = list(_rows(place, data, region, problems))
                    rows += found
                    others += [] if found else [place]
            except (LookupError, AttributeError, TypeError) as error:
                raise GroundingError("it is not a task as Label Studio exports it") from error
    problems.left_out("results that are not a labelled stretch of time", others)
    return read_rows(rows, problems, from_tool=True)


def _check_flattened(task: dict[str, Any], problems: Problems) -> None:
    """JSON-MIN and CSV reduce a region's text to a bare string, and several to a list, without their times."""
    for key, value in task.items():
        if isinstance(value, list) and any(isinstance(item, str) for item in value):
            raise GroundingError(f"this export doesn't say which region each {key!r} belongs to. Export as full JSON.")
        if isinstance(value, str) and " " in value.strip() and plain_title(key) not in (*_VIDEO_KEYS, *_OWN_KEYS):
            problems.note(f"{key!r} is not read. If it is a region's text, export as full JSON, which says so.")


def _regions(task: dict[str, Any]) -> list[dict[str, Any]]:
    """A region's labels and its text are separate results with the same id."""
    results: list[tuple[object, dict[str, Any]]]
    if "data" in task:
        results = [
            ((number, result.get("id", position)), result.get("value", {}))
            for number, annotation in enumerate(task.get("annotations", []))
            if not annotation.get("was_cancelled")
            for position, result in enumerate(annotation["result"])
        ]
    else:
        values = [item for cell in task.values() if isinstance(cell, list) for item in cell if isinstance(item, dict)]
        results = list(enumerate(values))
    regions: dict[object, dict[str, Any]] = {}
    for key, value in results:
        regions.setdefault(key, {}).update(value)
    return list(regions.values())


def _rows(place: str, data: dict[str, Any], region: dict[str, Any], problems: Problems) -> Iterator[Row]:
    queries = region.get("text") or region.get("timelinelabels") or region.get("labels") or []
    if "ranges" in region:
        fps = _fps(data, problems)
        # Frames count from 1, and a range includes its last one.
        spans = [
            (max(as_number(frames["start"], "start") - 1, 0) / fps, as_number(frames["end"], "end") / fps)
            for frames in region["ranges"]
        ]
    else:
        spans = [(region["start"], region["end"])] if "start" in region else []
    for start, end in spans:
        for query in queries if isinstance(queries, list) else [queries]:
            yield plain_row(place, _video(data), start, end, query)


def _fps(data: dict[str, Any], problems: Problems) -> float:
    if stated := data.get("fps") or data.get("framerate"):
        return as_positive(stated, "fps")
    problems.note(
        f"Label Studio counts frames and doesn't export their rate, so {_USUAL_FPS:g} a second is assumed, as in its"
        " template. If your project's frameRate differs (24 if unset), the times are wrong: add it to each task's data"
        " as `fps`."
    )
    return _USUAL_FPS


def _video(data: dict[str, Any]) -> str:
    """The file's name without what Label Studio puts before an upload or a local file."""
    if not (address := next((data[key] for key in _VIDEO_KEYS if data.get(key)), None)):
        raise GroundingError(f"this Label Studio task has no `video` among {', '.join(data)}")
    path = re.sub(r"^/data/(upload/\d+/([0-9a-f]{8}-)?|local-files/\?d=)", "", address)
    return unquote(path.partition("?")[0]) if path != address or "://" in address else address
