"""The response log: one record for each answer, carrying a set of KCs."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
import polars as pl

from kcgraph.arrays import Bools, Floats, Ints, spans, starts_of

KC_SEPARATOR = "~~"

Result = TypeVar("Result")
Future: TypeAlias = Any
"""Dask's: a result that stays on a worker until ``result()`` fetches it."""
Submit: TypeAlias = Callable[..., Future]
"""``submit(place, function, *values)`` starts a task. Tasks with the same number as their place run on one
worker, and a future among the values stands for its result."""


@dataclass(frozen=True)
class Reading:
    """How a log was read."""

    format: str = "log"
    dropped: Mapping[str, int] = field(default_factory=dict)
    """Rows left out, by reason."""
    notes: tuple[str, ...] = ()
    """Sentences on what was assumed, such as that row order is time. They hold no student's id or name."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The file's column for each role, such as ``student``. The last note says the same in words."""


@dataclass(frozen=True, eq=False)
class Log:
    """Answers, sorted by student and then by time, with every id replaced by its index in a sorted list.

    A *tag* is one KC of one answer. The tags of answer ``a`` are ``tag_start[a]:tag_start[a + 1]``,
    in ascending order of KC.
    """

    students: tuple[str, ...]
    items: tuple[str, ...]
    """In a file with no item column, each distinct set of KCs stands as one item."""
    kcs: tuple[str, ...]
    student: Ints
    """(answers,)"""
    item: Ints
    """(answers,)"""
    correct: Floats
    """(answers,) float32 from 0 to 1; a value in between is partial credit."""
    tag_start: Ints
    """(answers + 1,)"""
    tag_kc: Ints
    """(tags,)"""
    row: Ints
    """(answers,) Sorting by this puts the answers back in file order."""
    ordered: bool = True
    """Whether the order of a student's answers is the order in which they were given."""
    time: Floats | None = None
    """(answers,) Seconds for dates, the file's own unit for numbers, None where the file has no time."""
    code: np.ndarray | None = None
    """(answers,) The submitted source code, as an array of ``str`` objects."""
    kc_names: Mapping[str, str] = field(default_factory=dict)
    """Readable names of KCs, by id, where the file has both."""
    student_names: Mapping[str, str] = field(default_factory=dict)
    """Display names of students, by id, where the file has both."""
    student_classes: Mapping[str, str] = field(default_factory=dict)
    """Each student's class, by id, where the file says."""
    item_quizzes: Mapping[str, str] = field(default_factory=dict)
    """Each item's quiz, by id, where the log is a series of quizzes."""
    item_texts: Mapping[str, str] = field(default_factory=dict)
    """The text of each question, by id, where the file has it."""
    dated: bool = False
    """Whether ``time`` is in seconds, from dates."""
    reading: Reading = field(default_factory=Reading)

    def __len__(self) -> int:
        return len(self.student)

    def __sizeof__(self) -> int:
        """Dask goes by this when it chooses between moving a log and moving a task."""
        return sum(value.nbytes for value in vars(self).values() if isinstance(value, np.ndarray))

    @cached_property
    def student_start(self) -> Ints:
        """(students + 1,) The answers of student ``s`` are ``student_start[s]:student_start[s + 1]``."""
        return np.searchsorted(self.student, np.arange(len(self.students) + 1, dtype=self.student.dtype))

    @property
    def place(self) -> Ints:
        """(answers,) How many of the student's answers come before each."""
        return np.arange(len(self)) - self.student_start[self.student]

    @cached_property
    def tag_answer(self) -> Ints:
        """(tags,) The answer that each tag belongs to."""
        if self._has_one_tag_each:
            return self.tag_start[:-1].astype(np.int32, copy=False)
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.tag_start))

    @cached_property
    def _has_one_tag_each(self) -> bool:
        return len(self.tag_kc) == len(self) and bool(np.all(self.tag_start[1:] > self.tag_start[:-1]))

    def of_answers(self, keep: Bools) -> Log:
        """The chosen answers. Items and KCs keep their indices; students left with no answer go."""
        return self.take(np.flatnonzero(keep))

    def of_students(self, chosen: Ints) -> Log:
        """All answers of the students with these indices. Items and KCs keep their indices."""
        chosen = chosen if np.all(chosen[1:] > chosen[:-1]) else np.unique(chosen)
        starts = self.student_start[chosen]
        counts = self.student_start[chosen + 1] - starts
        is_run = len(chosen) > 0 and chosen[-1] - chosen[0] < len(chosen)
        answers = slice(starts[0], starts[-1] + counts[-1]) if is_run else spans(starts, counts)
        return self._subset(answers, chosen, counts)

    def of_groups(self, groups: Iterable[Ints]) -> Iterator[Log]:
        """The log of each group of students, made when it is asked for."""
        return map(self.of_students, groups)

    def map(self, function: Callable[[Log], Result], groups: Iterable[Ints]) -> Iterator[Result]:
        """A function's result on the log of each group. A ``RemoteLog`` computes them on the cluster."""
        return map(function, self.of_groups(groups))

    def whole(self) -> Log:
        """All the answers, in this process."""
        return self

    def take(self, answers: Ints) -> Log:
        """The answers with these indices, which must stay sorted by student."""
        student = self.student[answers]
        firsts = np.flatnonzero(np.diff(student, prepend=-1))
        return self._subset(answers, student[firsts], np.diff(firsts, append=len(student)))

    def _subset(self, answers: Ints | slice, students: Ints, counts: Ints) -> Log:
        """Some answers, of which these students gave so many each. A slice shares this log's memory."""
        tags = answers
        if self._has_one_tag_each:
            tag_start = one_tag_each(int(counts.sum()))
        else:
            starts = self.tag_start[:-1][answers]
            sizes = self.tag_start[1:][answers] - starts
            tag_start = tag_starts(sizes)
            is_run = isinstance(answers, slice)
            tags = slice(starts[0], starts[0] + tag_start[-1]) if is_run else spans(starts, sizes)
        return replace(
            self,
            students=tuple(map(self.students.__getitem__, students.tolist())),
            student=np.repeat(np.arange(len(students), dtype=np.int32), counts),
            item=self.item[answers],
            correct=self.correct[answers],
            tag_start=tag_start,
            tag_kc=self.tag_kc[tags],
            row=self.row[answers],
            time=None if self.time is None else self.time[answers],
            code=None if self.code is None else self.code[answers],
        )


@dataclass(frozen=True, eq=False)
class RemoteLog:
    """A ``Log`` whose answers stay on the workers of a cluster. Only its ids and counts are here."""

    students: tuple[str, ...]
    items: tuple[str, ...]
    kcs: tuple[str, ...]
    student_start: Ints
    ordered: bool
    kc_names: Mapping[str, str]
    student_classes: Mapping[str, str]
    item_quizzes: Mapping[str, str]
    reading: Reading
    pieces: Sequence[Future]
    """The logs of consecutive students. Each has the items and KCs of the whole log."""
    piece_start: Ints
    """(pieces + 1,) The first student of each."""
    blank: Future
    """The log with none of its answers."""
    submit: Submit

    @classmethod
    def of(cls, pieces: Sequence[Future], submit: Submit) -> RemoteLog:
        """The log that has these pieces."""
        rosters = [submit(at, _roster, piece) for at, piece in enumerate(pieces)]
        blank = submit(0, _blank, [submit(at, _without_answers, piece) for at, piece in enumerate(pieces)])
        students, counts = zip(*(roster.result() for roster in rosters), strict=True)
        shared = ("items", "kcs", "ordered", "kc_names", "student_classes", "item_quizzes", "reading")
        log = blank.result()
        return cls(
            students=tuple(student for some in students for student in some),
            student_start=starts_of(np.concatenate(counts)),
            **{name: getattr(log, name) for name in shared},
            pieces=pieces,
            piece_start=starts_of(np.array([len(some) for some in students])),
            blank=blank,
            submit=submit,
        )

    def __len__(self) -> int:
        return int(self.student_start[-1])

    def of_students(self, chosen: Ints) -> Log:
        """Fetch the answers of a sample of the students."""
        return next(self.of_groups([chosen])).result()

    def of_groups(self, groups: Iterable[Ints]) -> Iterator[Future]:
        """The future of each group's log, on the workers in turn. ``Workers`` take them as values."""
        for at, group in enumerate(groups):
            yield self.submit(at, concatenated, [self.blank, *self._taken(group).values()])

    def map(self, function: Callable[[Log], Result], groups: Iterable[Ints]) -> Iterator[Result]:
        """A function's result on the log of each group, computed where its first student is."""
        futures = deque(
            self.submit(min(taken, default=0), _on_all, function, [self.blank, *taken.values()])
            for taken in map(self._taken, groups)
        )
        while futures:
            yield futures.popleft().result()

    @cached_property
    def future(self) -> Future:
        """That of the whole log, which one worker must then hold."""
        return self.submit(0, concatenated, [self.blank, *self.pieces])

    def whole(self) -> Log:
        """Fetch all the answers."""
        return concatenated([future.result() for future in (self.blank, *self.pieces)])

    def _taken(self, students: Ints) -> dict[int, Future]:
        """These students' answers in each piece that has some."""
        students = np.unique(students)
        groups = np.split(students, np.searchsorted(students, self.piece_start[1:-1]))
        return {
            at: self.submit(at, _bare_answers, self.pieces[at], group - self.piece_start[at])
            for at, group in enumerate(groups)
            if len(group)
        }


def _roster(log: Log) -> tuple[tuple[str, ...], Ints]:
    return log.students, np.diff(log.student_start)


def _without_answers(log: Log) -> Log:
    return log.of_students(np.zeros(0, int))


def _blank(logs: list[Log]) -> Log:
    """Each piece knows the names and classes of its own students alone."""
    return replace(
        logs[0],
        student_names={one: name for log in logs for one, name in log.student_names.items()},
        student_classes={one: name for log in logs for one, name in log.student_classes.items()},
    )


def _bare_answers(log: Log, students: Ints) -> Log:
    """Some students' answers, without the lists that ``blank`` has, which may be far longer."""
    names = {"kc_names", "student_names", "student_classes", "item_quizzes", "item_texts"}
    empty: dict[str, Any] = {"items": (), "kcs": (), **{name: {} for name in names}}
    return replace(log.of_students(students), **empty)


def _on_all(function: Callable[[Log], Result], logs: Sequence[Log]) -> Result:
    return function(concatenated(logs))


AnyLog: TypeAlias = Log | RemoteLog


def tag_starts(sizes: Ints) -> Ints:
    """``Log.tag_start`` for answers with these numbers of KCs, in 32 bits where those are enough."""
    starts: Ints = np.zeros(len(sizes) + 1, np.int32 if sizes.sum(dtype=np.int64) < 2**31 else np.int64)
    np.cumsum(sizes, dtype=starts.dtype, out=starts[1:])
    return starts


def one_tag_each(answers: int) -> Ints:
    """``Log.tag_start`` for so many answers with one KC each."""
    return np.arange(answers + 1, dtype=np.int32)


def concatenated(logs: Sequence[Log]) -> Log:
    """The logs of consecutive groups of students, as one. All else is the first log's."""
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(log, name) for log in logs])
        for name in ("item", "correct", "tag_kc", "row", "time", "code")
        if getattr(logs[0], name) is not None
    }
    counts = np.concatenate([np.diff(log.student_start) for log in logs])
    return replace(
        logs[0],
        students=tuple(student for log in logs for student in log.students),
        student=np.repeat(np.arange(len(counts), dtype=np.int32), counts),
        tag_start=tag_starts(np.concatenate([np.diff(log.tag_start) for log in logs])),
        **columns,
    )


def log_frame(log: Log) -> pl.DataFrame:
    """``student, item, kc, correct`` and, where the log has one, ``time``."""
    tags = pl.DataFrame({"answer": log.tag_answer, "kc": pl.Series(log.kcs).gather(log.tag_kc)})
    if len(tags) > len(log):
        tags = tags.group_by("answer", maintain_order=True).agg(pl.col("kc").str.join(KC_SEPARATOR))
    columns = {
        "student": pl.Series(log.students).gather(log.student),
        "item": pl.Series(log.items).gather(log.item),
        "kc": tags["kc"],
    }
    for name, values in (("correct", log.correct), ("time", log.time)):
        if values is not None:
            columns[name] = pl.Series(values if np.any(values % 1) else values.astype(np.int64))
    return pl.DataFrame(columns)
