"""The commands that answer queries."""

import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from grounding.clock import format_clock
from pipeline._cli import options
from pipeline._cli.terminal import running
from workflows.workspace.errors import InputError
from workflows.workspace.progress import counted

_NOT_FOUND = "Nothing fits well. These are the nearest moments:"


def localize(
    video: Annotated[str, Argument(metavar="VIDEO", help="A video file, or a video's id in imported features.")],
    queries: Annotated[list[str] | None, Argument(metavar="QUERY...", help="Sentences, each in quotes.")] = None,
    queries_file: options.Queries = None,
    run: options.Run = None,
    zero_shot: options.ZeroShot = False,
    top: options.Top = 5,
    frame_rate: options.FrameRate = None,
    clip: options.Clip = None,
    plot: options.Plot = None,
    export: options.Export = None,
    weights: options.Weights = None,
    fast: options.Fast = False,
    device: options.Device = "auto",
    workspace: options.Workspace = None,
    json: options.Json = False,
    debug: options.Debug = False,
) -> None:
    """Find the moments of one video that sentences describe."""
    compute = {"device": device, "weights": weights, "fast": fast, "frame_rate": frame_rate}
    with running(workspace, json, debug, **compute) as (context, terminal):
        from grounding.annotations.predictions import moment_fields
        from pipeline._output.files import OutputFiles
        from workflows.localize import open_video

        # Unlike Path's own test, this one is not upset by a query that is too long for a name.
        if queries and os.path.isfile(queries[-1]) and " " in video and not os.path.exists(video):  # noqa: PTH110, PTH113
            raise InputError(f"The video comes first: {shlex.join(['pipeline', 'localize', queries[-1], video])}")
        outputs = OutputFiles(clip, plot, export, context.workspace)
        texts = _queries(queries or [], queries_file, top)
        opened = open_video(context, video, run, zero_shot)
        replies = opened.localize(texts, top)
        files = outputs.of_replies(opened, replies, terminal)
        duration = opened.timeline.duration_seconds
        terminal.line(f"{video} ({format_clock(duration)}), answered by {opened.answerer.name}")
        results = []
        for reply in replies:
            answer = reply.answer
            terminal.line(f'\n"{reply.query}"')
            if reply.caveat:
                terminal.say(reply.caveat)
            if answer.found is False:
                terminal.line(_NOT_FOUND)
            if answer.moments:
                rows = enumerate(answer.moments, 1)
                cells = (
                    [n, format_clock(m.start_seconds), format_clock(m.end_seconds), f"{m.score:.2f}"] for n, m in rows
                )
                terminal.table(["#", "start", "end", "score"], cells, ">>>>")
            result: dict[str, object] = {
                "query": reply.query,
                "found": answer.found,
                "moments": [moment_fields(m) for m in answer.moments],
            }
            if answer.word_attention:
                result["word_attention"] = list(zip(reply.tokens, answer.word_attention, strict=False))
            results.append(result | {"note": reply.caveat})
        summary = {"video": video, "duration": duration, "model": opened.answerer.name, "results": results}
        terminal.finish(summary | {"files": files}, failed=not all(reply.answer.moments for reply in replies))


def search(
    query: Annotated[str | None, Argument(metavar="QUERY", help="A sentence, in quotes.")] = None,
    queries_file: options.Queries = None,
    videos: options.Videos = None,
    run: options.Run = None,
    zero_shot: options.ZeroShot = False,
    features: options.Features = None,
    top: options.Top = 10,
    clip: options.Clip = None,
    plot: options.Plot = None,
    export: options.Export = None,
    weights: options.Weights = None,
    fast: options.Fast = False,
    device: options.Device = "auto",
    workspace: options.Workspace = None,
    json: options.Json = False,
    debug: options.Debug = False,
) -> None:
    """Find a moment in any of the workspace's videos, or --videos."""
    with running(workspace, json, debug, device=device, weights=weights, fast=fast) as (context, terminal):
        from grounding.annotations.predictions import moment_fields
        from pipeline._output.files import OutputFiles
        from workflows.search.searcher import open_searcher

        outputs = OutputFiles(clip, plot, export, context.workspace)
        texts = _queries([] if query is None else [query], queries_file, top)
        searcher = open_searcher(context, videos or [], run, zero_shot, features)
        for failure in searcher.failures:
            terminal.say(f"Not searched: {failure}")
        findings = {text: searcher.on_cuts(searcher.search(text, top)) for text in texts}
        files = outputs.of_findings(findings, terminal)
        terminal.line(f"{counted(len(searcher.items), 'video')}, searched by {searcher.answerer.name}")
        results = []
        for text, found in findings.items():
            terminal.line(f'\n"{text}"')
            if caveat := searcher.answerer.encoder.caveat(text):
                terminal.say(caveat)
            if found and found[0].answer.found is False:
                terminal.line(_NOT_FOUND)
            moments = [{"video": one.item.video.path, **moment_fields(one.moment)} for one in found]
            cells = (
                [
                    n,
                    format_clock(one.moment.start_seconds),
                    format_clock(one.moment.end_seconds),
                    f"{one.moment.score:.2f}",
                    _shown(one.item.video.path),
                ]
                for n, one in enumerate(found, 1)
            )
            terminal.table(["#", "start", "end", "score", "video"], cells, ">>>><")
            results.append({"query": text, "found": found[0].answer.found if found else None, "moments": moments})
        summary = results[0] | ({"results": results} if queries_file else {})
        failed = [vars(failure) for failure in searcher.failures]
        terminal.finish(summary | {"model": searcher.answerer.name, "failed": failed, "files": files}, bool(failed))


def serve(
    videos: options.Videos = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option("--port", metavar="PORT", min=0, max=65535, help="0 takes any free one.")] = 8000,
    token: Annotated[
        str | None,
        Option(metavar="SECRET", envvar="PIPELINE_TOKEN", help="What a browser must show; made up if one is needed."),
    ] = None,
    weights: options.Weights = None,
    fast: options.Fast = False,
    device: options.Device = "auto",
    workspace: options.Workspace = None,
    json: options.Json = False,
    debug: options.Debug = False,
) -> None:
    """Search, play, label and train in a browser (the serve extra)."""
    with running(workspace, json, debug, device=device, weights=weights, fast=fast) as (context, terminal):
        try:
            from pipeline._web.server import serve_page
        except ModuleNotFoundError as error:
            raise InputError(
                'The page needs the serve extra: pip install ".[serve]" in the project\'s folder.'
            ) from error

        def announce(url: str) -> None:
            terminal.line(f"Open {url} (Ctrl-C stops it)")
            terminal.finish({"url": url})

        serve_page(context, videos or [], host, port, token, announce)


def _queries(typed: list[str], file: Path | None, top: int) -> list[str]:
    from grounding.annotations.document import Document
    from grounding.annotations.rows import Problems
    from grounding.queries import clean_query
    from workflows.localize import check_queries

    queries = check_queries(typed, top)
    if file:
        if (text := Document.load(file).text) is None:
            raise InputError(f"{file} is not a text file. --queries takes a query on each line.")
        problems = Problems(file)
        for number, line in enumerate(text.split("\n"), 1):
            with problems.at(f"line {number}"):
                queries += [clean_query(line)] if line.strip() else []
        problems.raise_any()
    if not queries:
        raise InputError(
            f"{file} holds no query." if file else 'Say what to look for, such as "a woman slices a kiwi".'
        )
    return queries


def _shown(path: str) -> str:
    return str(Path(path).relative_to(Path.cwd())) if Path(path).is_relative_to(Path.cwd()) else path
