"""What each item is called, in which quiz, and which KCs it needs."""

import re

import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import Answers
from kcgraph.data.build import TAGGING_ADVICE, MissingKcsError
from kcgraph.data.cells import distinct, mapped
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.data.qmatrix import QMatrix, item_name, matching_names
from kcgraph.data.tags import split_cells
from kcgraph.errors import KcgraphError
from kcgraph.wording import listed

MAX_ITEMS_AS_KCS = 500

_QUIZ, _ITEM = pl.col("quiz"), pl.col("item")

_Questions = dict[str, tuple[str | None, str]]
"""Each item's quiz, and its name within that quiz."""


def find_quizzes(answers: Answers, qmatrix: QMatrix | None) -> bool:
    """Give the frame a ``quiz`` if the log is a series. True if each quiz numbers its own questions."""
    frame, parts = answers.frame, answers.parts
    if "item" not in frame and "quiz" not in frame:
        return False
    part = pl.col("part") if "part" in frame else pl.lit(0)
    label = part.replace_strict({at: one.label for at, one in enumerate(parts)}, return_dtype=pl.Categorical)
    is_tagged = qmatrix is not None and any(qmatrix.of_quiz(one.label) for one in parts)
    if "quiz" in frame:
        answers.put(quiz=pl.coalesce(_QUIZ, label))
        is_tagged = qmatrix is not None and any(
            map(qmatrix.of_quiz, distinct(answers.frame["quiz"]).head(50))
        )
        return "item" in frame and (answers.is_wide or is_tagged or _has_own_numbers(answers.frame, _QUIZ))
    if answers.is_wide:
        # Moodle's Q. 1 is a different question in every file, so it is named alike in one file or many.
        is_moodle = parts[0].format == "moodle" and qmatrix is None and len(parts) == 1
        is_series = not answers.is_one_paper or is_tagged or is_moodle
        is_local = not all(one.has_item_ids for one in parts)
    else:
        is_series = is_local = is_tagged or (
            len(parts) > 1 and (qmatrix is None or "kc" in frame) and _has_own_numbers(frame, part)
        )
    if is_series:
        answers.put(quiz=label)
    return is_series and is_local


def _has_own_numbers(frame: pl.DataFrame, quiz: pl.Expr) -> bool:
    """Whether a name such as Q1 is in most quizzes, and does not keep the same KCs."""
    tags = frame.select("item", quiz=quiz, kc=pl.col("kc") if "kc" in frame else pl.lit(None)).unique()
    by_quiz = tags.group_by("item", "quiz").agg(pl.col("kc").cast(pl.String).sort().str.join("\n"))
    items = by_quiz.group_by("item").agg(quizzes=pl.len(), tags=pl.col("kc").n_unique())
    common = items.filter(pl.col("quizzes") > max(1, tags.n_unique("quiz") / 2))
    common = common.filter(_ITEM.cast(pl.String).str.contains(names.QUESTION_NUMBER))
    return len(common) > 0 and ("kc" not in frame or bool((common["tags"] > 1).any()))


def name_items(answers: Answers, *, by_quiz: bool) -> _Questions:
    """Put the quiz before each item's name if ``by_quiz``, and record the items' quizzes and text."""
    if "item" not in answers.frame:
        return {}
    keys = ["item", "quiz"] if "quiz" in answers.frame else ["item"]
    pairs = answers.distinct(*keys).drop_nulls("item")
    quizzes = pairs["quiz"].to_list() if "quiz" in pairs else [None] * len(pairs)
    asked = list(zip(quizzes, pairs["item"].to_list(), strict=True))
    items = [item_name(quiz, question) if by_quiz and quiz else question for quiz, question in asked]
    if by_quiz:
        pairs = pairs.with_columns(named=pl.Series(items, dtype=pl.Categorical))
        answers.put(item=answers.frame.join(pairs, keys, "left", maintain_order="left")["named"])
    questions = dict(zip(items, asked, strict=True))
    answers.item_quizzes = {item: quiz for item, (quiz, _) in questions.items() if quiz}
    answers.item_texts = answers.lookup("item", "text")
    answers.remove("text")
    return questions


def tag_items(
    answers: Answers, questions: _Questions, qmatrix: QMatrix | None, need_kcs: bool
) -> dict[str, str] | None:
    """Each item's KCs, or None if the frame's ``kc`` column gives them or nothing does."""
    frame = answers.frame
    if qmatrix is None and "kc" in frame and frame["kc"].count():
        lists, notes = split_cells(distinct(frame["kc"]).drop_nulls().cast(pl.String).to_list())
        answers.notes += notes
        if lists:
            answers.put(mapped(frame["kc"], lambda cells: cells.replace(lists)))
        return None
    if "item" not in frame:
        raise KcgraphError(
            f"{answers.name} has no item column for a Q-matrix. Name one with --column item=NAME."
        )
    if qmatrix is not None:
        tags = _tags_from(qmatrix, answers, questions)
        if need_kcs and answers.is_wide:
            # Before the marks are read, since a column with no KC may hold anything.
            answers.drop(~pl.col("item").is_in(list(tags)), "no KC")
        return tags
    return _items_as_kcs(answers, questions, need_kcs)


def _items_as_kcs(answers: Answers, questions: _Questions, need_kcs: bool) -> dict[str, str] | None:
    has_code = "code" in answers.frame or answers.parts[0].format == "progsnap2"
    if not has_code and not need_kcs:
        return None
    if not has_code and len(questions) > MAX_ITEMS_AS_KCS:
        raise MissingKcsError(
            f"{answers.name} does not say which KCs its {len(questions):,} items need. {TAGGING_ADVICE}"
        )
    answers.notes.append(
        "There are no KC tags, so each item stands as its own KC. To group items, write a Q-matrix with "
        "`kcgraph check LOG --template qmatrix.csv`, fill it in, and add --qmatrix qmatrix.csv."
    )
    # A column headed Fractions is the same skill in every quiz, as Q1 is not.
    kcs = {
        item: item if re.search(r"\d", question) or len(question) < 3 else question
        for item, (_, question) in questions.items()
    }
    answers.kc_names = {
        kcs[item]: text
        for item, text in answers.item_texts.items()
        if re.match(names.QUESTION_NUMBER, questions[item][1])
    }
    return kcs


def _tags_from(qmatrix: QMatrix, answers: Answers, questions: _Questions) -> dict[str, str]:
    qmatrix, rows = _matched(qmatrix, answers, questions)
    if not rows:
        raise KcgraphError(
            f"No item of the log is in {qmatrix.name}. The log has {listed(questions, 3)}; the Q-matrix has "
            f"{listed(qmatrix.tags, 3)}."
            + (" A quiz goes by its file's or sheet's name." if qmatrix.quizzes else "")
        )
    tags = {item: qmatrix.tags[row] for item, row in rows.items() if qmatrix.tags[row]}
    used = {kc for kcs in tags.values() for kc in kcs}
    answers.notes += qmatrix.notes
    if untagged := sorted((item for item in questions if item not in tags), key=names.natural_key):
        answers.notes.append(f"The Q-matrix gives no KC for these items: {listed(untagged, 5)}.")
    if unused := [kc for kc in qmatrix.kcs if kc not in used]:
        answers.notes.append(f"These KCs of the Q-matrix have no answered item: {listed(unused, 5)}.")
    answers.kc_names = dict(qmatrix.kc_names)
    answers.item_texts |= {item: qmatrix.texts[row] for item, row in rows.items() if row in qmatrix.texts}
    if out_of := {item: qmatrix.out_of[row] for item, row in rows.items() if row in qmatrix.out_of}:
        marks = mapped(
            answers.frame["item"],
            lambda item: item.replace_strict(out_of, default=None, return_dtype=pl.Float64),
        )
        answers.put(out_of=answers.frame["out_of"].fill_null(marks) if "out_of" in answers.frame else marks)
    return {item: KC_SEPARATOR.join(kcs) for item, kcs in tags.items()}


def _matched(qmatrix: QMatrix, answers: Answers, questions: _Questions) -> tuple[QMatrix, dict[str, str]]:
    """The reading of the Q-matrix that fits the log, and each item's name in it."""
    quizzes: dict[str, dict[str, str]] = {}
    for item, (quiz, question) in questions.items():
        quizzes.setdefault(quiz if quiz and item != question else "", {})[question] = item
    rows: dict[str, str] = {}
    for quiz, asked in quizzes.items():
        offered = qmatrix.of_quiz(quiz)
        rows |= {asked[question]: offered[name] for question, name in matching_names(asked, offered).items()}
    if rows:
        return qmatrix, rows
    # The Q-matrix has none of the quizzes, so the questions go by their own names.
    bare = list(dict.fromkeys(question for _, question in questions.values()))
    may_be_lone_quiz = len(quizzes) == 1 and not re.search(r"\d", answers.parts[0].label)
    offered = qmatrix.telling_questions(may_be_lone_quiz=may_be_lone_quiz)
    found = {question: offered[name] for question, name in matching_names(bare, offered).items()}
    if not qmatrix.has_quiz_column:
        order = list(dict.fromkeys(item for part in answers.parts for item in part.item_order))
        qmatrix, by_name = qmatrix.matched(bare, order)
        found |= by_name
    _note_shared_numbers(answers, qmatrix, [asked.keys() & found.keys() for asked in quizzes.values()])
    return qmatrix, {item: found[question] for item, (_, question) in questions.items() if question in found}


def _note_shared_numbers(answers: Answers, qmatrix: QMatrix, tagged: list[set[str]]) -> None:
    """A Q-matrix that names no quiz can serve a series only if the quizzes are one test, sat again."""
    numbers = [frozenset(filter(re.compile(names.QUESTION_NUMBER).match, asked)) for asked in tagged]
    if len(frozenset().union(*numbers)) == sum(map(len, numbers)):
        return
    advice = "add a Quiz column to the Q-matrix, with each file's or sheet's name"
    layouts = {frozenset(part.item_order) for part in answers.parts}
    if (
        len(layouts) > 1
        or len(set(numbers)) > 1
        or qmatrix.starts_again
        or answers.parts[0].format == "moodle"
    ):
        raise KcgraphError(f"Several quizzes number their questions alike. To tell them apart, {advice}.")
    answers.notes.append(
        f"The Q-matrix names no quiz, so all count as the same test, sat again. If not, {advice}."
    )
