"""A comparison for people: its two tables, as text cells, Markdown or LaTeX."""

import re
from collections.abc import Sequence
from pathlib import Path

from pipeline._output.destinations import check_destination, check_replaceable, write_result
from workflows.evaluate.compare import Comparison
from workflows.workspace.progress import counted

Table = list[list[str]]

# In a comment on the first line.
_MARK = "Written by pipeline compare, which may replace this file."
_LATEX = {
    **{letter: "\\" + letter for letter in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "[": "{[}", "]": "{]}", "*": "{*}"},
}


def caption(comparison: Comparison) -> str:
    return (
        f"{counted(comparison.pairs, 'pair')} in {counted(comparison.videos, 'video')}, in percent."
        f" An IoU exactly at a threshold is a {comparison.ties}. ± is the standard deviation over seeds."
        " Differences have 95% intervals, which allow for the choice of videos and, given several, of seeds."
    )


def tables(comparison: Comparison) -> tuple[Table, Table]:
    metrics = list(comparison.systems[0]["mean"])
    systems = [["model", "seeds", *metrics]]
    for own in comparison.systems:
        spreads = {metric: f" ± {value:.2f}" for metric, value in own["spread"].items()}
        cells = (f"{own['mean'][metric]:.2f}{spreads.get(metric, '')}" for metric in metrics)
        systems.append([own["name"], str(len(own["runs"]) or ""), *cells])
    differences = [["difference", *metrics]]
    for own in comparison.differences:
        intervals = {metric: " ({:+.2f} to {:+.2f})".format(*ends) for metric, ends in own["interval"].items()}
        cells = (f"{own['difference'][metric]:+.2f}{intervals.get(metric, '')}" for metric in metrics)
        differences.append([f"{own['first']} minus {own['second']}", *cells])
    return systems, differences


def check_reports(destinations: Sequence[Path]) -> None:
    for destination in destinations:
        check_destination(destination, (".md", ".tex"), "a comparison")
        check_replaceable(destination, "a comparison")


def write_reports(comparison: Comparison, destinations: Sequence[Path]) -> None:
    for destination in destinations:
        if destination.suffix.lower() == ".md":
            parts = [f"<!-- {_MARK} -->", caption(comparison), *map(_markdown, tables(comparison))]
        else:
            parts = [f"% {_MARK}\n% {caption(comparison)}", *map(_latex, tables(comparison))]
        write_result(destination, ("\n\n".join(parts) + "\n").encode(errors="replace"))


def _markdown(table: Table) -> str:
    header, *rows = ([re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", _one_line(cell)) for cell in row] for row in table)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows))


def _latex(table: Table) -> str:
    escapes = str.maketrans(_LATEX)
    header, *rows = (" & ".join(_one_line(cell).translate(escapes) for cell in row) + r" \\" for row in table)
    begin = r"\begin{tabular}{l" + "r" * (len(table[0]) - 1) + "}"
    return "\n".join([begin, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"])


def _one_line(text: str) -> str:
    return " ".join(text.split())
