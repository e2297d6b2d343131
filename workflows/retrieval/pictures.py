"""The picture's evidence in a library: one pass over an index of all rows picks the segments that the model reads."""

import heapq
import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from extractors.threads import in_parts
from grounding.arrays import unit
from grounding.models.windows import crop
from grounding.samples import Timeline
from grounding.zero_shot import ZeroShot
from grounding.zero_shot.constants import Values
from grounding.zero_shot.relevance import CONTEXT_SECONDS, context, levels
from workflows.features.loading import TimelineCache, VideoFeatures
from workflows.features.partial import PartialFeatures
from workflows.options import SearchOptions
from workflows.refiners.candidates import Segment
from workflows.retrieval.index import Arrays, Index, Shard
from workflows.retrieval.localizer import EncodedQuery, Evidence, Localizer
from workflows.workspace.context import Context
from workflows.workspace.folder import fingerprint
from workflows.workspace.progress import counted
from workflows.workspace.videos import VideoFile

# The index ranks blocks of this many rows. A segment is a block with its two neighbours, or a video that is no longer.
_BLOCK_ROWS = 120
# This many segments are read, or one for each moment that is asked for. These first ones decide whether any fits.
_FEWEST_SEGMENTS = 12

# A block's score, its video's key, and its first row.
_Block = tuple[float, str, int]


class Pictures:
    def __init__(self, context: Context, localizer: Localizer, videos: Iterable[VideoFeatures]) -> None:
        assert localizer.model is not None
        self._localizer, self._model, self._cache = localizer, localizer.model, TimelineCache()
        self._videos = {_index_key(own): own for own in videos}
        # These are about to change, so they stay out of the index.
        self._partial = {key: own for key, own in self._videos.items() if isinstance(own, PartialFeatures)}
        if not self._model.follows_index:
            count = counted(len(self._videos), "video")
            context.progress.say(f"No index serves {self._model.name}, so it reads all {count} and ranks them itself.")
            return
        rule, dimension = self._model.zero_shot.rule, self._model.kind.dimension
        # What the rule makes of a fixed row tells one set of background sentences from another.
        (offset,), (spread,) = rule.offsets_and_spreads(unit(np.cos(np.arange(dimension, dtype=np.float32))[None]))
        name = f"rows-{fingerprint(dimension, f'{offset:.4f}', f'{spread:.3f}')[:12]}"
        loaders = {key: partial(_entry, rule, own) for key, own in self._videos.items() if key not in self._partial}
        self._index = Index(context, name, loaders)
        self._shards = [_Rows(shard, self._index) for shard in self._index.shards]

    def evidence(
        self,
        query: EncodedQuery,
        options: SearchOptions,
        count: int,
        videos: Mapping[str, VideoFile],
        named: Container[str] = (),
    ) -> Evidence:
        """The best `count` moments of each segment that the index puts first, or without an index of every video.

        Only `videos` are searched. The `named` ones are ranked apart, since their names will raise their moments.
        """
        (earliest, latest), groups, seconds = options.within_seconds, defaultdict[bool, set[str]](set), 0.0
        for key, own in self._videos.items():
            if own.video.id in videos:
                groups[own.video.id in named].add(key)
                seconds += max(min(own.duration_seconds, latest) - earliest, 0)
        is_alone = sum(map(len, groups.values())) == 1
        return [
            (replace(segment, video=videos[segment.video.id]), answer)
            for keys in groups.values()
            for segment, answer in self._evidence(query, options, count, keys, seconds, is_alone)
        ]

    def _evidence(
        self, query: EncodedQuery, options: SearchOptions, count: int, keys: set[str], seconds: float, is_alone: bool
    ) -> Evidence:
        if query.inputs is None:
            return []
        evidence, most, in_vain = Evidence(), max(options.count, _FEWEST_SEGMENTS), 0
        if not self._model.follows_index:
            for key, own in ((key, own) for key, own in self._videos.items() if key in keys):
                whole = Segment.of(own.video, own, self._load(key))
                evidence += self._localizer.pictures([(whole, query)], options, count, seconds)[0]
                # Only the best are kept, to bound the memory.
                evidence = heapq.nlargest(most, evidence, key=lambda pair: [each.score for each in pair[1].moments[:1]])
            return evidence

        direction = self._model.direction(query.text, query.inputs)
        for number, segment in enumerate(islice(self._segments(direction, options, count, keys), most), 1):
            for own_part, answer in self._localizer.pictures([(segment, query)], options, count, seconds)[0]:
                if own_part.timeline and not is_alone:
                    answer = self._model.with_relevance(answer, own_part.timeline, direction)
                evidence += [(own_part, answer)] if answer.moments else []
                in_vain = 0 if any(moment.fits is not False for moment in answer.moments) else in_vain + 1
            if in_vain >= _FEWEST_SEGMENTS and options.all:
                break
            if in_vain == number == _FEWEST_SEGMENTS:
                seconds = math.inf  # Nothing fits from here on, so that the verdict is the same for every `top`.
        return evidence

    def _segments(
        self, direction: np.ndarray, options: SearchOptions, most_per_video: int, keys: set[str]
    ) -> Iterator[Segment]:
        (earliest, latest), read = options.within_seconds, defaultdict[str, set[int | None]](set)
        constants = None if self._model.compares_pictures else self._model.zero_shot.rule.constants.relevance
        blocks = [shard.blocks(direction.astype(np.float32), constants, keys) for shard in self._shards]
        blocks += [
            self._partial_blocks(key, direction, constants) for key in self._partial if constants and key in keys
        ]
        for _, key, first in heapq.merge(*blocks, key=lambda block: -block[0]):
            spans = self._partial[key].kept.spans_seconds if key in self._partial else self._indexed("spans", key)
            rows, block = slice(max(0, first - _BLOCK_ROWS), first + 2 * _BLOCK_ROWS), spans[first:][:_BLOCK_ROWS]
            # An occurrence may be longer than any segment.
            if len(spans) <= 3 * _BLOCK_ROWS or self._model.reads_whole_videos or options.all:
                rows = slice(None)
            is_wanted = block[0, 0] < latest and block[-1, 1] > earliest
            if is_wanted and rows.stop not in read[key] and len(read[key]) < most_per_video:
                read[key].add(rows.stop)
                own, (start, end) = self._videos[key], spans[rows].ravel()[[0, -1]].tolist()
                if self._model.needs_raw_rows or key in self._partial:
                    timeline = crop(self._load(key), (start, end))
                else:
                    timeline = Timeline(self._indexed("rows", key)[rows], spans[rows] - start, end - start)
                yield Segment(own.video, own.duration_seconds, own, timeline, start)

    def _partial_blocks(self, key: str, direction: np.ndarray, constants: Values) -> Iterator[_Block]:
        kept = self._partial[key].kept
        curve = np.interp(
            np.arange(kept.numbers[-1] + 1), kept.numbers, self._model.zero_shot.similarities(kept.rows, direction)
        )
        firsts = np.arange(0, len(curve), _BLOCK_ROWS)
        scores = np.maximum.reduceat(levels(curve, context(curve, 1.0), 0, constants), firsts)
        return ((scores[place], key, int(firsts[place])) for place in np.argsort(-scores, kind="stable"))

    def _indexed(self, name: str, key: str) -> np.ndarray:
        shard, number = self._index.places[key]
        return shard.part(name, number)

    def _load(self, key: str) -> Timeline:
        return self._cache.get(key, partial(self._videos[key].load, every_shot=self._model.ends_on_rows))


class _Rows:
    """One shard's rows, in blocks."""

    def __init__(self, shard: Shard, index: Index) -> None:
        self._shard, edges, spans = shard, shard["rows_edges"], shard["spans"]
        counts, blocks = np.diff(edges), -(-np.diff(edges) // _BLOCK_ROWS)
        self._videos = np.arange(len(counts)).repeat(blocks)
        self._firsts = (np.arange(blocks.sum()) - (np.cumsum(blocks) - blocks).repeat(blocks)) * _BLOCK_ROWS
        self._is_current = np.array([index.places.get(key, (None,))[0] is shard for key in shard.keys])
        # The rows that make each row's context, within its own video.
        seconds = np.maximum(spans[edges[1:] - 1, 1] - spans[edges[:-1], 0], 1e-3)
        widths = np.clip(np.round(CONTEXT_SECONDS * counts / seconds), 1, counts).astype(int).repeat(counts)
        starts = np.clip(
            np.arange(edges[-1]) - widths // 2, edges[:-1].repeat(counts), edges[1:].repeat(counts) - widths
        )
        self._contexts = np.array([starts, starts + widths], np.int32)

    def blocks(self, direction: np.ndarray, constants: Values | None, keys: set[str]) -> Iterator[_Block]:
        """The best first: by their highest relevance, as the model will find it, or without `constants` by cosine."""
        searched = np.flatnonzero((self._is_current & [key in keys for key in self._shard.keys])[self._videos])
        if not len(searched):
            return iter(())
        rows, (starts, stops) = self._shard["rows"], self._contexts
        scores = in_parts(lambda own: rows[own] @ direction, rows)
        if constants is None:
            scores *= self._shard["spreads"]
        else:
            totals = np.append(0, np.cumsum(curve := scores - self._shard["offsets"], dtype=np.float64))
            scores = levels(curve, (totals[stops] - totals[starts]) / (stops - starts), 0, constants)
        scores = np.maximum.reduceat(scores, self._shard["rows_edges"][self._videos] + self._firsts)
        order = searched[np.argsort(-scores[searched], kind="stable")]
        return ((scores[place], self._shard.keys[self._videos[place]], int(self._firsts[place])) for place in order)


def _entry(rule: ZeroShot, features: VideoFeatures) -> Arrays:
    timeline = features.load(every_shot=True)
    offsets, spreads = rule.offsets_and_spreads(rows := unit(timeline.rows))
    # Divided here, so that one product gives the very curve that the model sees.
    arrays = {"rows": rows / spreads[:, None], "offsets": offsets / spreads, "spreads": spreads}
    return {name: own.astype(np.float32) for name, own in arrays.items()} | {"spans": timeline.spans_seconds}


def _index_key(own: VideoFeatures) -> str:
    kind = own.feature_set.kind
    return fingerprint(kind.recipe.id if kind.recipe else kind.id, own.identity, own.shots_fingerprint)
