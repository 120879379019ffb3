"""A log as a series of quizzes: the questions most missed, mastery after each quiz, and what changed.

Where a log names no quizzes, its days, weeks or months stand for them, or else equal parts of each
student's answers. Each class has its own series.
"""

import re
from collections.abc import Mapping, Sequence
from os.path import commonprefix

import numpy as np
import polars as pl

from kcgraph.data.log import Log
from kcgraph.data.names import natural_key
from kcgraph.graphs.graph import KCGraph
from kcgraph.kt.tables import mastery_table
from kcgraph.kt.tracer import Tracer

_HISTORY = 12
"""Mastery is worked out after at most this many quizzes, spread evenly from the first to the latest."""
_PARTS = ("Earliest answers", *(f"Part {part} of 6" for part in range(2, 6)), "Latest answers")
_MOST = 0.75
_PERIODS = {"1d": "%-d %b %Y", "1w": "Week of %-d %b %Y", "1mo": "%b %Y", "1y": "%Y"}
_STANDARD_ERRORS = 2.2
"""Of a change. None of three right and then all of three is just beyond it."""
_LEAST_GAIN = 1.5
"""Right answers over those expected. With fewer, the normal approximation flatters a change."""
_A_CLASS = 5
"""Fewer students cannot speak for their class."""


def answer_table(log: Log) -> pl.DataFrame:
    """``student, class, item, question, correct, quiz, row, quizzes_ago``, in the order of the log."""
    classes = [log.student_classes.get(student) for student in log.students]
    short = _shortened(sorted(set(log.item_quizzes.values())))
    quizzes = [short.get(log.item_quizzes.get(item, "")) for item in log.items]
    answers = pl.DataFrame(
        {
            "student": pl.Series(log.students).gather(log.student),
            "class": pl.Series(classes, dtype=pl.String).gather(log.student),
            "item": pl.Series(log.items).gather(log.item),
            "question": _questions(log, short).gather(log.item),
            "correct": log.correct.astype(np.float64),
            "quiz": pl.Series(quizzes, dtype=pl.String).gather(log.item),
            "row": log.row,
            "time": log.place if log.time is None else log.time,
        }
    )
    quiz, time = _quizzes_and_times(answers, log)
    answers = answers.with_columns(quiz=quiz, time=time)
    series = answers.group_by("class", "quiz").agg(pl.col("time").median()).sort("time", "quiz")
    series = series.select("class", "quiz", quizzes_ago=pl.int_range(pl.len()).reverse().over("class"))
    return answers.drop("time").join(series, ["class", "quiz"], nulls_equal=True, maintain_order="left")


def _questions(log: Log, short: Mapping[str, str]) -> pl.Series:
    """What a teacher calls each item. They are null where the file has KCs and no items."""
    if "kc" in log.reading.columns and "item" not in log.reading.columns:
        return pl.repeat(None, len(log.items), dtype=pl.String, eager=True)
    questions = []
    for item in log.items:
        quiz = log.item_quizzes.get(item)
        name = re.sub(r"^(?=\d+$)", "Q", item.removeprefix(f"{quiz}: "))
        questions.append(f"{short[quiz]}: {name}" if quiz else name)
    return pl.Series(questions)


def _quizzes_and_times(answers: pl.DataFrame, log: Log) -> tuple[pl.Series, pl.Series]:
    """For each answer, the name of its quiz or of what stands for one, and a time that orders those."""
    quiz, time = answers["quiz"], answers["time"]
    if not log.ordered:
        only = quiz[0] if quiz.n_unique() == 1 else None
        return pl.repeat(only or "All answers", len(log), eager=True), time
    # An item has one quiz, so the quizzes' names cannot tell apart two sittings of the same questions.
    if not quiz.has_nulls() and answers.n_unique(["student", "item"]) > _MOST * len(log):
        return quiz, time
    if log.dated:
        for every, spelling in _PERIODS.items():
            period = pl.from_epoch(time.cast(pl.Int64)).dt.truncate(every)
            if period.n_unique() > 1 and _most_were_at_the_latest(answers, period):
                return period.dt.strftime(spelling), time
    if 2 * answers.n_unique(["student", "time"]) <= len(log) and _most_were_at_the_latest(answers, time):
        return "Quiz " + time.rank("dense").cast(pl.String), time
    part = (len(_PARTS) * (log.place + 1) - 1) // np.diff(log.student_start)[log.student]
    return pl.Series(_PARTS).gather(part), pl.Series(part)


def _most_were_at_the_latest(answers: pl.DataFrame, time: pl.Series) -> bool:
    """If not, as when homework comes in over several days, a longer period must stand for a quiz."""
    latest = answers.with_columns(time=time).filter(pl.col("time") == pl.col("time").max().over("class"))
    return latest.n_unique("student") >= _MOST * answers.n_unique("student")


def _shortened(quizzes: Sequence[str]) -> dict[str, str]:
    """Without the words that all share: ``Week 2`` for ``Maths-Week 2 quiz-grades``."""
    if len(quizzes) < 2:
        return {quiz: quiz for quiz in quizzes}
    last_word = re.search(r"[^\W\d_]+[\W\d_]*$", _shared_start(quizzes))
    ending = re.search(r"[\s_-]+[^\W\d_].*", _shared_start([quiz[::-1] for quiz in quizzes])[::-1])
    start, cut = last_word.start() if last_word else 0, ending[0] if ending else ""
    return {quiz: quiz[start:].removesuffix(cut) for quiz in quizzes}


def _shared_start(texts: Sequence[str]) -> str:
    return commonprefix(texts)  # noqa: RUF071 (these are no paths)


def tag_table(answers: pl.DataFrame, log: Log, graph: KCGraph) -> pl.DataFrame:
    """An ``answer_table`` with a row for each ``kc, kc_name`` of each answer."""
    kcs = pl.DataFrame({"kc": log.kcs, "kc_name": [graph.name(kc) for kc in log.kcs]})
    return answers[log.tag_answer].hstack(kcs[log.tag_kc])


def last_tries(tags: pl.DataFrame) -> pl.DataFrame:
    """Each student's last answer to each question, which is ``missed`` if it got under half marks."""
    tries = tags.drop_nulls("question").unique(["student", "item"], keep="last", maintain_order=True)
    return tries.with_columns(missed=pl.col("correct") < 0.5)


def question_table(tags: pl.DataFrame, log: Log) -> pl.DataFrame:
    """Each class's questions, the most missed first. A student's ``last_tries`` count."""
    kcs = tags.group_by("item").agg(skills=pl.col("kc_name").unique().sort())
    questions = (
        last_tries(tags)
        .group_by("class", "item")
        .agg(
            pl.col("question").first(),
            quiz=pl.col("quiz").sort_by("quizzes_ago").first(),
            quizzes_ago=pl.col("quizzes_ago").min(),
            missed=pl.col("missed").sum(),
            students=pl.len(),
            success_rate=pl.col("correct").mean().round(4),
        )
    )
    place = {item: at for at, item in enumerate(sorted(log.items, key=natural_key))}
    return (
        questions.join(kcs, "item")
        .with_columns(
            text=pl.col("item").replace_strict(log.item_texts, default=None, return_dtype=pl.String)
        )
        .sort("class", -pl.col("missed").cast(int), "success_rate", pl.col("item").replace_strict(place))
    )


def history_table(tracer: Tracer, log: Log, answers: pl.DataFrame, threshold: float) -> pl.DataFrame:
    """The mastery table after each quiz, for the KCs that a student had tried by then."""
    ago = answers["quizzes_ago"].to_numpy()
    history = pl.concat(
        mastery_table(tracer, log.of_answers(ago >= back), threshold).with_columns(quizzes_ago=back)
        for back in dict.fromkeys(np.linspace(ago.max(), 0, _HISTORY).round().astype(int).tolist())
    )
    classes = answers.select("student", "class").unique()
    series = answers.select("class", "quiz", pl.col("quizzes_ago").cast(pl.Int32)).unique()
    history = history.join(classes, "student", maintain_order="left")
    history = history.join(series, ["class", "quizzes_ago"], nulls_equal=True, maintain_order="left")
    return history.select("student", "kc", "quiz", "quizzes_ago", "state", "mastery", "answers", "class")


def change_table(tags: pl.DataFrame) -> pl.DataFrame:
    """The changes that are more than luck, between the latest quiz and the last one before on the same KC.

    A row with no ``student`` is for the whole class. One with no ``kc`` is for all the KCs that were asked
    again, and is there only if no single one stands out for that student.
    """
    results = tags.group_by("class", "student", "kc", "quiz", "quizzes_ago").agg(
        right=pl.col("correct").sum(), answers=pl.len().cast(pl.Int64)
    )
    earlier = results.filter(pl.col("quizzes_ago") > 0).sort("quizzes_ago")
    earlier = earlier.unique(["student", "kc"], keep="first")
    pairs = results.filter(quizzes_ago=0).join(earlier, ["student", "kc"], suffix="_before")
    on_one_kc = _beyond_luck(pairs, "student", "kc")
    overall = _beyond_luck(pairs, "student").join(on_one_kc, ["student", "change"], "anti")
    together = _beyond_luck(pairs.filter(pl.len().over("class", "kc") >= _A_CLASS), "kc")
    changes = pl.concat([on_one_kc, overall, together], how="diagonal")
    return changes.sort("class", "change", "student", "kc")


def _beyond_luck(pairs: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """The Cochran-Mantel-Haenszel test, whose strata are one student's answers on one KC."""
    now, before = pl.col("answers"), pl.col("answers_before")
    share = (pl.col("right") + pl.col("right_before")) / (now + before)
    totals = pairs.group_by("class", *keys).agg(
        pl.col("right_before", "answers_before", "right", "answers").sum().round(2),
        gain=(pl.col("right") - now * share).sum().round(6),
        error=(now * before * share * (1 - share) / (now + before - 1)).sum().sqrt(),
    )
    gain = pl.col("gain")
    clear = totals.filter(gain.abs() >= pl.max_horizontal(_LEAST_GAIN, _STANDARD_ERRORS * pl.col("error")))
    change = pl.when(gain > 0).then(pl.lit("improved")).otherwise(pl.lit("slipped"))
    return clear.select(*keys, change.alias("change"), pl.exclude(*keys, "gain", "error"))
