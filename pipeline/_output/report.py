"""An evaluation for people: its tables, and an HTML page with the worst misses beside their truth."""

import base64
import io
from collections.abc import Sequence
from contextlib import suppress
from html import escape
from pathlib import Path

import numpy as np

from extractors.errors import VideoError
from extractors.video import DecoderProcess
from grounding.moments import Moment, Span
from grounding.timecodes import format_clock
from pipeline._output.destinations import write_result
from pipeline._output.metrics import explain_agreement, explain_metrics
from workflows.datasets.dataset import Dataset, Pair
from workflows.evaluate.stage import Evaluation
from workflows.retrieval.scoring import Answers, score
from workflows.workspace.progress import counted, some_of

_MISSES_SHOWN = 24
_THUMBNAIL_HEIGHT = 90
_BY_LENGTH_METRICS = ("mIoU", "R1@0.5", "R1@0.7")

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin-top: 2rem } h3 { font-size: 1rem; margin: 0 }
p, figcaption { color: #566074; margin: .2rem 0; overflow-wrap: anywhere }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1rem 0 }
th, td { padding: .25rem .9rem; text-align: right; border-bottom: 1px solid #e3e7ee }
tr > :first-child { text-align: left }
article { border: 1px solid #e3e7ee; border-radius: 10px; padding: 1rem; margin: 1rem 0 }
.track { position: relative; height: 10px; margin: 4px 0; background: #eef1f6; border-radius: 5px }
.track i { position: absolute; height: 100%; min-width: 3px; border-radius: 5px; background: currentColor }
.truth { color: #15803d } .answer { color: #2563eb } figure b { font-weight: 600 }
.sides { display: flex; flex-wrap: wrap; gap: .5rem 1.5rem; margin-top: .6rem } figure { margin: 0; flex: 1 1 24rem }
img { max-width: 32%; border-radius: 4px; margin-right: 1% }
"""


def caption(evaluation: Evaluation) -> str:
    counts = f"{counted(evaluation.pairs, 'pair')} in {counted(evaluation.videos, 'video')}"
    return f"{evaluation.model}: {counts}, in percent. An IoU exactly at a threshold is a {evaluation.ties}."


def metrics_table(evaluation: Evaluation) -> list[list[str]]:
    rows = [["metric", "result", "95% interval", "whole video", "best fixed span"]]
    for name, value in evaluation.metrics.items():
        interval = "{:.2f} to {:.2f}".format(*evaluation.intervals[name]) if evaluation.intervals else "-"
        baselines = (f"{evaluation.baselines[baseline][name]:.2f}" for baseline in ("whole_video", "fixed_span"))
        rows.append([name, f"{value:.2f}", interval, *baselines])
    return rows


def length_table(evaluation: Evaluation) -> list[list[str]]:
    return [["moment length", "pairs", *_BY_LENGTH_METRICS]] + [
        [length, f"{scores['pairs']:,}", *(f"{scores[name]:.2f}" for name in _BY_LENGTH_METRICS)]
        for length, scores in evaluation.by_length.items()
    ]


def agreement_tables(evaluation: Evaluation) -> list[list[list[str]]]:
    """One table if two tables of events were compared, and else none."""
    if not (agreement := evaluation.agreement):
        return []
    rows = [["code", "true", "found", "precision", "recall", "F1", "count error", "duration error", "kappa"]]
    for code, figures in [*agreement["codes"].items(), ("all codes", agreement["all"])]:
        cells = zip(figures.values(), ["d", "d", *[".1f"] * 5, ".3f"], strict=True)
        rows.append([code, *("-" if value is None else format(value, form) for value, form in cells)])
    return [rows]


def footnotes(evaluation: Evaluation) -> list[str]:
    span = evaluation.fixed_span
    notes = [
        explain_metrics(evaluation.metrics),
        "The interval comes from resampling videos." if evaluation.intervals else "One video gives no interval.",
        f"The best fixed span is {span['start']:.0%} to {span['end']:.0%} of every video, from {span['from']}.",
    ]
    if evaluation.agreement:
        notes.append(explain_agreement(evaluation.agreement["durations_estimated"]))
    if evaluation.durations_estimated:
        notes.append("Where nothing gives a video's duration, the baselines take the end of its last label for it.")
    if missing := evaluation.missing_videos:
        notes.append(f"{counted(len(missing), 'video')} had no features: {some_of(missing)}.")
    if trained := evaluation.trained_videos:
        notes.append(f"The run was trained on {len(trained):,} of these videos, so its scores are too high.")
    return notes


def write_report(evaluation: Evaluation, dataset: Dataset, answers: Answers, destination: Path) -> None:
    """One file that needs nothing else, and has no script."""
    overlaps = score(dataset.pairs, answers, evaluation.ties).by_pair["mIoU"]
    # Of equal misses, those that the model was surest of come first.
    confidence = [moments[0].score if moments else -np.inf for moments in answers]
    worst = [index for index in np.lexsort((np.negative(confidence), overlaps)) if overlaps[index] < 0.5]
    with dataset.context.decoder() as decoder:
        misses = [
            _miss(decoder, dataset.pairs[index], answers[index], overlaps[index]) for index in worst[:_MISSES_SHOWN]
        ]
    page = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f"<title>Evaluation of {escape(evaluation.model)}</title><style>{_STYLE}</style>",
        f"<h1>Evaluation</h1><p>{escape(caption(evaluation))}</p>",
        *map(html_table, agreement_tables(evaluation)),
        html_table(metrics_table(evaluation)),
        html_table(length_table(evaluation)),
        *(f"<p>{escape(note)}</p>" for note in footnotes(evaluation)),
        "<h2>Worst misses</h2>",
        f"<p>{len(misses)} of the {len(worst):,} pairs whose first answer has an IoU under 0.5.</p>",
        *misses,
    ]
    write_result(destination, "\n".join(page).encode(errors="replace"))


def html_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header."""
    lines = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for row, tag in zip(rows, ["th", *["td"] * (len(rows) - 1)], strict=True)
    )
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _miss(decoder: DecoderProcess, pair: Pair, moments: Sequence[Moment], overlap: float) -> str:
    sides = {"truth": pair.row.windows, "answer": tuple((m.start_seconds, m.end_seconds) for m in moments[:1])}
    duration = pair.row.duration_seconds or max(end for spans in sides.values() for _, end in spans)
    tracks, figures = "", ""
    for side, spans in sides.items():
        bars = "".join(
            f'<i style="left:{a / duration:.2%};width:{(min(b, duration) - a) / duration:.2%}"></i>' for a, b in spans
        )
        times = ", ".join(f"{format_clock(max(a, 0))} to {format_clock(max(b, 0))}" for a, b in spans) or "none"
        pictures = _pictures(decoder, pair, spans[0]) if spans else ""
        tracks += f'<div class="track {side}">{bars}</div>'
        figures += f'<figure><figcaption><b class="{side}">{side.title()}</b> {times}</figcaption>{pictures}</figure>'
    return (
        f"<article><h3>{escape(pair.row.query)}</h3><p>{escape(pair.row.video)}, {escape(pair.row.place)}:"
        f' IoU {overlap:.2f}</p>{tracks}<div class="sides">{figures}</div></article>'
    )


def _pictures(decoder: DecoderProcess, pair: Pair, span: Span) -> str:
    if pair.features is None or not pair.features.video.file:
        return ""
    with suppress(VideoError):
        times = np.interp((0.15, 0.5, 0.85), (0, 1), span).tolist()
        frames = decoder.thumbnails(Path(pair.features.video.path), times, _THUMBNAIL_HEIGHT)
        return "".join(
            f'<img alt="" src="data:image/jpeg;base64,{base64.b64encode(jpeg(f)).decode()}">' for f in frames
        )
    return ""


def jpeg(frame: np.ndarray) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(frame).save(file, "JPEG", quality=82)
    return file.getvalue()
