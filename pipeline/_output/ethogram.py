"""An ethogram: a page for each video, with a lane for each code."""

import io
from collections import defaultdict

from pipeline._output.plots import colour, lay_along_time, shortened, styled
from workflows.coding import Coding

_WIDTH, _LANE, _MARGINS = 11.0, 0.28, 1.1


def draw_ethograms(coding: Coding) -> bytes:
    """As PDF. Confirmed events are solid, and predicted ones pale."""
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    spans: dict[tuple[str, str, str], list[tuple[float, float]]] = defaultdict(list)
    for event in coding.events:
        spans[event.video, event.code, event.status].append(
            (event.start_seconds, event.end_seconds - event.start_seconds)
        )
    height = _LANE * len(coding.codes) + _MARGINS
    with styled(), PdfPages(content := io.BytesIO()) as pages:
        for video, duration in coding.durations_seconds.items():
            figure = Figure(figsize=(_WIDTH, height))
            axes = figure.add_axes((0.2, 0.4 / height, 0.77, 1 - _MARGINS / height))
            for lane, code in enumerate(coding.codes):
                for status, ground in (("confirmed", 1.0), ("predicted", 0.25)):
                    if own := spans[video, code, status]:
                        edge = colour(lane)
                        axes.broken_barh(
                            own, (lane - 0.35, 0.7), linewidth=0.7, facecolor=(edge, ground), edgecolor=edge
                        )
            lay_along_time(axes, duration)
            axes.set_yticks(range(len(coding.codes)), [shortened(code, 32) for code in coding.codes])
            axes.set_ylim(len(coding.codes) - 0.5, -0.5)
            axes.set_title(shortened(video[-70:], 70))
            axes.set_title("solid: confirmed    pale: predicted", loc="right", fontsize=8, fontweight="normal")
            pages.savefig(figure)
    return content.getvalue()
