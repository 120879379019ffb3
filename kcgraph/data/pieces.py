"""Read a log's files on the workers of a cluster, as one process would, though none holds all the answers.

1. Each worker reads a *share* of the files, and makes an *excerpt* of each: the few rows that the steps in
   ``read.py`` decide by. It runs those steps on its own rows amid the excerpts of all other files.
2. The rows move into *pieces*, each with all the answers of some consecutive students.
3. The steps in ``build.py`` run on each piece, and decide by sums over all pieces: see ``Answers.pool``.

Every task is a function of its inputs and changes none, so the cluster can redo what a lost worker held.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
import polars as pl

from kcgraph.data.answers import Answers, NeedsEveryRowError
from kcgraph.data.build import settled_log, sort_by_student
from kcgraph.data.cells import mapped
from kcgraph.data.limits import refuse_too_many_answers
from kcgraph.data.log import Future, Log, Submit
from kcgraph.data.order import MOMENT, ROWS_JUDGED
from kcgraph.data.read import Finding, Reader
from kcgraph.data.sampling import even_cuts

_READ_TOGETHER = (("student", "name", "class"), ("item", "kc", "quiz", "text"), ("item", "correct", "out_of"))
"""A step may go by which different rows these columns have, and by where each first comes."""

_Findings = list[Finding]
"""Those of one share."""


class _NotPooledError(Exception):
    """A step needs the other pieces' summaries. Its arguments are this piece's, and how to combine them."""


def read_pieces(reader: Reader, sizes: Sequence[int], count: int, submit: Submit) -> list[Future]:
    """The logs of up to ``count`` pieces of files of these sizes, or else a ``NeedsEveryRowError``."""
    shares, record = _read_shares(reader, even_cuts(np.add(sizes, 1), count).tolist(), submit)
    tallies = [submit(at, _tally, share, record) for at, share in enumerate(shares)]
    counts, dropped = zip(*(tally.result() for tally in tallies), strict=True)
    starts = [0, *accumulate(some["count"].sum() for some in counts)]
    refuse_too_many_answers(starts[-1], "The log", in_memory=False)
    students = pl.concat(counts).group_by("student").sum().sort("student")
    bounds = students["student"].gather(even_cuts(students["count"].to_numpy(), count)[1:-1])
    pieces = []
    for piece in range(len(bounds) + 1):
        rows = (submit(at, _rows_of, share, starts[at], bounds, piece) for at, share in enumerate(shares))
        pieces.append(submit(piece, _piece, record, sum(dropped, Counter()), list(rows)))
    # The cluster keeps a result for as long as its future lives here.
    del shares
    return _settled(pieces, submit)


def _read_shares(reader: Reader, cuts: list[int], submit: Submit) -> tuple[list[Future], Future]:
    """The interpreted answers of each share, and the record of what the excerpts alone led to."""
    found = [submit(at, reader.read, slice(*share)) for at, share in enumerate(pairwise(cuts))]
    excerpts = [submit(at, _excerpts, own) for at, own in enumerate(found)]
    _raise_first(future.exception() for future in excerpts)
    shares = [
        submit(at, _share, reader, excerpts[:at], own, excerpts[at + 1 :]) for at, own in enumerate(found)
    ]
    del found
    record = submit(len(shares), _share, reader, excerpts, [], [])
    errors = [future.exception() for future in (record, *shares)]
    # Where the excerpts do not suffice, all the rows might have shown another fault first.
    _raise_first(chain((error for error in errors if isinstance(error, NeedsEveryRowError)), errors))
    return shares, record


def _raise_first(errors: Iterator[BaseException | None]) -> None:
    if error := next(filter(None, errors), None):
        raise error


def _excerpts(found: _Findings) -> _Findings:
    """The share's first rows, and each file's telling ones."""
    excerpts, head = [], ROWS_JUDGED
    for one in found:
        if isinstance(one, Answers):
            if one.is_wide:
                raise NeedsEveryRowError("a file has a column for each item")
            first = np.arange(min(head, len(one.frame)))
            rows, head = np.unique(np.concatenate([first, *_telling_rows(one.frame)])), head - len(first)
            one = replace(one, frame=one.frame[rows], is_excerpt=True)
        excerpts.append(one)
    return excerpts


def _telling_rows(frame: pl.DataFrame) -> Iterator[np.ndarray]:
    """The first row of each kind, and those with the earliest and the latest time."""
    numbers = {role: pl.col(role).cast(pl.Float64, strict=False) for role in MOMENT if role in frame}
    finite = [pl.when(number.is_finite()).then(number) for number in numbers.values()]
    # Rows with no time may be dropped, so they cannot stand for the others.
    is_timed = [number.is_finite().fill_null(pl.col(role).is_not_null()) for role, number in numbers.items()]
    kinds = [pl.struct(*is_timed, *filter(frame.__contains__, roles)) for roles in _READ_TOGETHER]
    wanted = [kind.arg_unique() for kind in kinds]
    wanted += [end for number in finite for end in (number.arg_min(), number.arg_max())]
    if "text" in frame:
        wanted.append(kinds[1].is_last_distinct().arg_true())
    if "quiz" in frame and "time" in frame:
        # These show whether a student has several quizzes, and several times.
        is_new = pl.col("quiz", "time").ne_missing(pl.col("quiz", "time").first().over("student"))
        wanted.append(pl.struct("student", is_new).arg_unique())
    return (frame.select(rows).to_series().drop_nulls().to_numpy() for rows in wanted)


def _share(reader: Reader, before: list[_Findings], own: _Findings, after: list[_Findings]) -> Answers:
    """The rows of some files, interpreted amid the excerpts of the others."""
    answers = reader.interpreted(deepcopy([*chain(*before), *own, *chain(*after)]))
    if len(answers.parts) == 1:
        raise NeedsEveryRowError("one file has all the answers")
    names = {one.name for one in own if isinstance(one, Answers)}
    kept = [at for at, part in enumerate(answers.parts) if part.name in names]
    answers.frame = answers.frame.filter(pl.col("part").is_in(kept))
    return answers


def _tally(share: Answers, record: Answers) -> tuple[pl.DataFrame, Counter[str]]:
    """The answers of each student, and the rows that were dropped beside those of the excerpts."""

    if _conclusions(share) != _conclusions(record):
        raise NeedsEveryRowError("the files cannot be understood apart")
    counts = share.frame["student"].value_counts().cast({"student": pl.String, "count": pl.Int64})
    return counts, share.dropped - record.dropped


def _conclusions(answers: Answers) -> list[object]:
    """What a step that went by other rows than the excerpts' would be likely to change."""
    record = answers.parts, answers.notes, answers.ordered, answers.dated, answers.item_kcs
    return [answers.frame.schema, list(answers.dropped), *record]


def _rows_of(share: Answers, start: int, bounds: pl.Series, piece: int) -> pl.DataFrame:
    """A share's rows that belong to a piece. ``bounds`` are the first ids of all pieces but the first."""
    belongs = mapped(share.frame["student"], lambda ids: pl.lit(bounds).search_sorted(ids, "right") == piece)
    return share.frame.with_columns(row=pl.int_range(start, start + pl.len(), dtype=pl.Int32)).filter(belongs)


def _piece(record: Answers, dropped: Counter[str], rows: list[pl.DataFrame]) -> Answers:
    frame = pl.concat(rows, rechunk=True)
    piece = replace(record, frame=frame, dropped=record.dropped + dropped, is_excerpt=False)
    del frame
    sort_by_student(piece)
    return piece


def _settled(pieces: list[Future], submit: Submit) -> list[Future]:
    """Tasks cannot wait for each other, so a piece stops at each summary that it lacks, and starts again."""
    pooled: list[Any] = []
    while True:
        attempts = [submit(at, _attempt, piece, tuple(pooled)) for at, piece in enumerate(pieces)]
        requests = [submit(at, _request, attempt) for at, attempt in enumerate(attempts)]
        if requests[0].result() is None:
            return attempts
        summaries, (combine, *_) = zip(*(request.result() for request in requests), strict=True)
        pooled.append(combine(list(summaries)))


def _attempt(piece: Answers, pooled: Sequence[Any]) -> Log | tuple[Any, ...]:
    """The piece's log or, if these summaries of the whole log are too few, its own part of the next."""
    known = list(pooled)

    def pool(summary: Any, combine: Callable[[list[Any]], Any]) -> Any:
        if not known:
            raise _NotPooledError(summary, combine)
        return known.pop(0)

    try:
        own = replace(piece, notes=[*piece.notes], dropped=piece.dropped.copy(), pool=pool)
        return settled_log(own, need_kcs=True)
    except _NotPooledError as stop:
        return stop.args


def _request(attempt: Log | tuple[Any, ...]) -> tuple[Any, ...] | None:
    return None if isinstance(attempt, Log) else attempt
