"""Pictures of answers and of training. Drawn without pyplot, so they need no display and leave no state behind."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from extractors.video import DecoderProcess
from extractors.video.editing import describe_media
from extractors.video.files import replacing
from grounding.timecodes import format_clock
from pipeline._output.destinations import check_destination
from pipeline._output.text import matched_words, one_line
from workflows.retrieval.results import Result
from workflows.workspace.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CURVE_METRICS = ("mIoU", "R1@0.5", "R1@0.7", "R5@0.5")
MAX_PANELS = 40

_INK, _GREY, _RULE, _PALE = "#1c2330", "#667085", "#e4e7ec", "#b6c2d6"
_BEST = "#f59e0b"
_LINES = ("#2563eb", "#0d9488", "#db2777", "#7c3aed", "#65a30d", "#0891b2", "#b45309")
_STYLE: dict[Any, Any] = {
    # Queries and file names are text, whatever dollar signs they hold.
    "text.parse_math": False,
    "font.size": 9,
    "text.color": _INK,
    "axes.edgecolor": _RULE,
    "axes.labelcolor": _GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titlesize": 11,
    "grid.color": _RULE,
    "xtick.color": _RULE,
    "ytick.color": _RULE,
    "xtick.labelcolor": _GREY,
    "ytick.labelcolor": _GREY,
    "legend.frameon": False,
    "savefig.dpi": 150,
}
# For scripts that matplotlib's own font lacks. Those that are installed are tried in turn.
_OTHER_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei", "Arial Unicode MS")

# Lengths on the page, in inches.
_WIDTH, _LEFT, _RIGHT = 11.0, 0.65, 0.35
_SPAN = _WIDTH - _LEFT - _RIGHT
_HEADING, _STRIP, _CURVES, _MOMENT, _AXIS, _WORDS, _GAP = 0.72, 0.66, 1.45, 0.22, 0.36, 0.34, 0.07
_HITS = 1.1
_MOMENTS_SHOWN = 10
_TICK_STEPS_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600)


def check_plot_path(destination: Path) -> None:
    """Refuse a name that the plots would refuse, before any work is done."""
    check_destination(destination, (".png", ".svg", ".pdf"), "a plot")


def plot_timelines(
    panels: Sequence[Result], destination: Path, frame_rates: Mapping[str, float] = {}, with_hits: bool = False
) -> None:
    """One panel under another: thumbnails, the model's curves, the ranked moments, and attention to words.

    `with_hits` adds a frame of each moment, which the evenly spaced thumbnails of a long video would miss.
    """
    if not 1 <= len(panels) <= MAX_PANELS:
        raise InputError(f"A plot shows from 1 to {MAX_PANELS} answers, not {len(panels)}.")
    videos = {panel.video: panel.duration_seconds for panel in panels if Path(panel.video).is_file()}
    with DecoderProcess(frame_rates=frame_rates) as decoder:
        strips = {video: _film_strip(decoder, video, duration) for video, duration in videos.items()}
        hits = [
            _hit_frames(decoder, each) if with_hits and strips.get(each.video) is not None else [] for each in panels
        ]
    layouts = [
        _heights(each, strips.get(each.video) is not None, bool(own)) for each, own in zip(panels, hits, strict=True)
    ]
    height = sum(sum(layout.values()) for layout in layouts) + _GAP
    with _drawing(destination, (_WIDTH, height), list(map(Path, videos))) as figure:
        top = height
        for panel, layout, frames in zip(panels, layouts, hits, strict=True):
            parts = {}
            for name, inches in layout.items():
                top -= inches
                parts[name] = figure.add_axes((_LEFT / _WIDTH, top / height, _SPAN / _WIDTH, (inches - _GAP) / height))
                parts[name].set_axis_off()
            _draw_heading(parts["heading"], panel)
            if (strip := strips.get(panel.video)) is not None:
                parts["strip"].imshow(strip, aspect="auto")
            if "curves" in parts:
                _draw_curves(parts["curves"], panel)
            _draw_moments(parts["moments"], panel)
            if frames:
                _draw_hits(parts["hits"], frames)
            if "words" in parts:
                _draw_words(parts["words"], panel)


def plot_learning_curves(
    records: Sequence[Mapping[str, Any]], destination: Path, baselines: Mapping[str, float] | None = None
) -> None:
    """Losses, validation scores and learning rate by epoch. `baselines` are mIoU figures to compare with."""
    if not records:
        raise InputError("There is nothing to plot: the run has not logged a step yet.")
    train, val = _series(records, "train"), _series(records, "val")
    val_loss = val.pop("loss", None)
    columns = [3, 3, 1.6] if val else [3, 1.6]
    with _drawing(destination, (_WIDTH if val else 7.5, 3.9)) as figure:
        figure.set_layout_engine("constrained", w_pad=0.15, h_pad=0.12)
        losses, *scores, rate = figure.subplots(1, len(columns), width_ratios=columns, sharex=True)

        _draw_series(losses, "Loss", {"training" if name == "loss" else name: xy for name, xy in train.items()})
        if val_loss:
            losses.plot(*val_loss, color=_BEST, linewidth=2, marker="o", markersize=3, label="validation")
        for axes in scores:
            _draw_series(axes, "Validation, %", {name: xy for name, xy in val.items() if name in _CURVE_METRICS})
            for number, (name, miou) in enumerate((baselines or {}).items()):
                dashes = (0, (6 / (1 + number), 2))
                axes.axhline(miou, color=_GREY, linewidth=1, linestyle=dashes, label=f"{name} mIoU {miou:.1f}")
        rate.plot([r["epoch"] for r in records], [r.get("learning_rate", np.nan) for r in records], color=_GREY)
        rate.set_title("Learning rate")
        rate.yaxis.set_major_formatter("{x:g}")

        for axes in (losses, *scores, rate):
            axes.set_xlabel("epoch")
            axes.locator_params(axis="x", integer=True, nbins=6)
            axes.set_ylim(bottom=min(0, axes.dataLim.ymin))
            axes.grid(axis="y")
        for axes in (losses, *scores):
            axes.legend(loc="upper left", bbox_to_anchor=(-0.02, -0.22), ncols=2, columnspacing=1.2, fontsize=8)


@contextmanager
def _drawing(destination: Path, size_inches: tuple[float, float], videos: Sequence[Path] = ()) -> Iterator[Figure]:
    check_plot_path(destination)
    from matplotlib.figure import Figure

    with styled():
        figure = Figure(figsize=size_inches)
        yield figure
        with replacing(destination, sources=videos) as temporary:
            figure.savefig(temporary, format=destination.suffix[1:].lower())


@contextmanager
def styled() -> Iterator[None]:
    from matplotlib import font_manager, style

    installed = set(font_manager.fontManager.get_font_names())
    fonts = ["DejaVu Sans", *(font for font in _OTHER_FONTS if font in installed)]
    with style.context(["default", _STYLE | {"font.family": fonts}]), warnings.catch_warnings():
        # A letter that no font has is drawn as a box, which says as much as a warning would.
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not support")
        yield


def _heights(panel: Result, has_strip: bool, has_hits: bool) -> dict[str, float]:
    heights = {
        "heading": _HEADING,
        "strip": _STRIP + _GAP if has_strip else 0,
        "curves": _CURVES if panel.curves else 0,
        "moments": _MOMENT * max(1, len(panel.moments[:_MOMENTS_SHOWN])) + 2 * _GAP,
        "axis": _AXIS,
        "hits": _HITS if has_hits else 0,
        "words": _WORDS if panel.word_attention else 0,
    }
    return {name: inches for name, inches in heights.items() if inches}


def _film_strip(decoder: DecoderProcess, video: str, duration_seconds: float) -> np.ndarray | None:
    """As many thumbnails as fit side by side, each from the middle of the time that it lies over."""
    if (size := describe_media(decoder, video).size) is None:
        return None
    count = int(np.clip(round(_SPAN / _STRIP * size[1] / size[0]), 1, 40))
    pictures = decoder.thumbnails(video, (np.arange(count) + 0.5) * duration_seconds / count, height=144)
    return np.hstack([np.pad(picture, ((0, 0), (0, 3), (0, 0)), constant_values=255) for picture in pictures])[:, :-3]


def _hit_frames(decoder: DecoderProcess, panel: Result) -> list[np.ndarray]:
    middles = [(moment.start_seconds + moment.end_seconds) / 2 for moment in panel.moments[:_MOMENTS_SHOWN]]
    return [decoder.thumbnails(panel.video, [middle], height=216)[0] for middle in middles]


def _draw_hits(axes: Axes, frames: Sequence[np.ndarray]) -> None:
    height, width = frames[0].shape[:2]
    step = min(((_HITS - _GAP) * width / height + _GAP) / _SPAN, 1 / len(frames))
    for place, frame in enumerate(frames):
        own = axes.inset_axes((place * step, 0, step - _GAP / _SPAN, 1))
        own.imshow(frame)
        own.set_axis_off()
        ground = {"facecolor": "white", "linewidth": 0, "pad": 1.5}
        own.text(0.03, 0.94, f"#{place + 1}", transform=own.transAxes, va="top", fontsize=8, bbox=ground)


def _draw_heading(axes: Axes, panel: Result) -> None:
    facts = [shortened(Path(panel.video).name, 70), format_clock(panel.duration_seconds)]
    if panel.found is False:
        facts.append("probably not in this video")
    axes.text(0, 0.42, shortened(panel.query, 90), fontsize=12.5, fontweight="bold")
    axes.text(0, 0.06, "  ·  ".join(facts), color=_GREY)


def _draw_curves(axes: Axes, panel: Result) -> None:
    lay_along_time(axes, panel.duration_seconds)
    for best in panel.moments[:1]:
        axes.axvspan(best.start_seconds, best.end_seconds, color=_BEST, alpha=0.16, linewidth=0)
    for number, curve in enumerate(panel.curves):
        marker = "o" if len(curve.values) == 1 else ""
        axes.plot(
            curve.times_seconds, curve.values, marker=marker, color=colour(number), linewidth=1.6, label=curve.name
        )
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.22 * (high - low))  # Room for the legend.
    axes.locator_params(axis="y", nbins=4)
    axes.tick_params(labelbottom=False, labelsize=8)
    axes.legend(loc="upper right", ncols=len(panel.curves), borderaxespad=0, fontsize=8.5)


def _draw_moments(axes: Axes, panel: Result) -> None:
    lay_along_time(axes, panel.duration_seconds)
    moments = panel.moments[:_MOMENTS_SHOWN]
    axes.set_ylim(max(1, len(moments)) - 0.35, -0.65)
    axes.set_yticks(range(len(moments)), [f"#{rank}" for rank in range(1, len(moments) + 1)])
    for row, moment in enumerate(moments):
        start, end = moment.start_seconds, moment.end_seconds
        colour = _PALE if row else _BEST
        axes.barh(row, end - start, left=start, height=0.68, color=colour, edgecolor=colour, linewidth=0.8)
        label = f"  {format_clock(start)} – {format_clock(end)}   score {moment.score:.2f}  "
        words = shortened(matched_words(moment), 44)
        label += words and f" {words}  "
        room = (0.27 + 0.007 * len(words)) * panel.duration_seconds
        # After the bar if the label fits there, else before it, else on it.
        fits_after = end + room < panel.duration_seconds
        x, side = (end, "left") if fits_after else (start, "right" if start > room else "left")
        if not fits_after and start <= room and start + room > panel.duration_seconds:
            x, side = panel.duration_seconds, "right"
        axes.text(x, row, label, ha=side, va="center_baseline", fontsize=8, fontweight="normal" if row else "bold")
    if not moments:
        axes.text(panel.duration_seconds / 2, 0, "no moments", ha="center", va="center", color=_GREY)


def lay_along_time(axes: Axes, duration_seconds: float) -> None:
    step = next((step for step in _TICK_STEPS_SECONDS if duration_seconds / step <= 12), duration_seconds / 12)
    ticks = np.arange(duration_seconds // step + 1) * step
    labels = [format_clock(tick) for tick in ticks]
    axes.set_axis_on()
    axes.set_xticks(ticks, labels if step < 1 else [label.partition(".")[0] for label in labels])
    axes.set_xlim(0, duration_seconds)
    axes.grid(axis="x")
    axes.tick_params(length=0, pad=5)


def _draw_words(axes: Axes, panel: Result) -> None:
    """The query word by word, each on a ground as strong as the attention that it got."""
    from matplotlib.colors import to_rgba

    weights = [weight for _, weight in panel.word_attention]
    previous = axes.text(0, 0.6, "attention to words", color=_GREY, va="center_baseline")
    for word, weight in panel.word_attention:
        ground = {"boxstyle": "round,pad=0.28", "linewidth": 0}
        strength = float(np.clip(weight / (max(weights) or 1), 0, 1))
        previous = axes.annotate(
            shortened(word, 24),
            (1, 0.6),
            xycoords=(previous, "axes fraction"),
            xytext=(9, 0),
            textcoords="offset points",
            va="center_baseline",
            bbox=ground | {"facecolor": to_rgba(_LINES[0], 0.04 + 0.56 * strength)},
        )
        if previous.get_window_extent().x1 > axes.get_window_extent().x1:
            previous.set(text="…", bbox=None)
            break


def _series(records: Sequence[Mapping[str, Any]], split: str) -> dict[str, tuple[list[float], list[float]]]:
    """Epochs and values for each name that was logged under `split`."""
    series: dict[str, tuple[list[float], list[float]]] = {}
    for record in records:
        for name, value in (record.get(split) or {}).items():
            epochs, values = series.setdefault(name, ([], []))
            epochs.append(record["epoch"])
            values.append(value)
    return series


def _draw_series(axes: Axes, title: str, series: Mapping[str, tuple[list[float], list[float]]]) -> None:
    axes.set_title(title)
    for number, name in enumerate(sorted(series, key=lambda name: name not in ("training", "mIoU"))):
        epochs, values = series[name]
        weight = {"linewidth": 1, "alpha": 0.75} if number else {"linewidth": 2, "zorder": 3}
        marker = "o" if len(epochs) == 1 else ""
        axes.plot(epochs, values, color=colour(number), marker=marker, label=name, **weight)


def colour(number: int) -> str:
    return _LINES[number % len(_LINES)]


def shortened(text: str, length: int) -> str:
    text = one_line(text)
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"
