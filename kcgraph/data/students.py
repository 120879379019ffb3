"""Who is who. An id beats a name, and nobody is merged, split or numbered without a note."""

import re
from collections import Counter
from itertools import chain

import polars as pl

from kcgraph.data.answers import Answers
from kcgraph.data.qmatrix import QMatrix
from kcgraph.errors import KcgraphError
from kcgraph.wording import counted, listed

_REGISTER_NUMBER = r"(?i)^(s|p|student|pupil)? ?\d{1,2}$"
_CLASS_WORD = r"(?i:class|classe|klasse|group|period|section|set)[ _-]"
_WORD = re.compile(rf"{_CLASS_WORD}\d+(?![^\W_])|[^\W_]+")
_CLASS_IN_LABEL = re.compile(rf"(?<![^\W_])({_CLASS_WORD}(\d+|[A-Z])|\d\d?[A-Za-z]\d?)(?![^\W_])")
_ID, _NAME, _CLASS, _PART = pl.col("id"), pl.col("shown"), pl.col("group"), pl.col("part")


def identify(answers: Answers, qmatrix: QMatrix | None) -> None:
    """Settle the ``student`` of each answer, and move names and classes from the frame to the record."""
    _find_classes(answers, qmatrix)
    keys = [role for role in ("student", "name", "class", "part") if role in answers.frame]
    people = answers.distinct(*keys)
    given = {"id": "student", "shown": "name", "group": "class"}
    people = people.with_columns(
        **{
            name: (pl.col(role) if role in keys else pl.lit(None)).cast(pl.String)
            for name, role in given.items()
        },
        part=_PART if "part" in keys else pl.lit(0, pl.UInt32),
    )
    for step in (
        _numbered,
        _without_rounded_ids,
        _with_local_ids,
        _with_ids_by_name,
        _with_one_spelling,
        _with_classes_apart,
    ):
        people = step(people, answers)
    _note_shared_numbers(people, answers)
    answers.student_names = dict(people.select(_ID, _NAME).drop_nulls().filter(_ID != _NAME).rows())
    answers.student_classes = dict(people.select(_ID, _CLASS).drop_nulls().rows())
    if people.select(_ID.ne_missing(pl.col("student").cast(pl.String)).any()).item():
        ids = people.select(*keys, _ID.cast(pl.Categorical))
        answers.put(
            student=answers.frame.join(ids, keys, "left", nulls_equal=True, maintain_order="left")["id"]
        )
    answers.remove("name", "class")
    _take_names_from_notes(people, answers)


def _find_classes(answers: Answers, qmatrix: QMatrix | None) -> None:
    """Mark sheets with the same questions and different students are classes.

    Of a label such as ``8A week1``, only the quiz's name stays.
    """
    parts = answers.parts
    groups = _groups_of_parts(answers) if len(parts) > 1 and answers.is_wide else []
    if len(groups) < 2:
        return
    classes, quizzes = _split_labels([part.label for part in parts], groups)
    tagged = [qmatrix.quiz_named(part.label) if qmatrix else None for part in parts]
    papers = {(quizzes[at], tagged[at], frozenset(part.item_order)) for at, part in enumerate(parts)}
    if not all(classes) or not len(papers) == len(set(quizzes)) < len(parts):
        if not any(tagged):
            answers.notes.append(
                "Some files have hardly a student in common. Check that they name them alike."
            )
        return
    for part, quiz, name in zip(parts, quizzes, tagged, strict=True):
        part.label = quiz or name or ""
    group = _PART.replace_strict(dict(enumerate(classes)), return_dtype=pl.Categorical)
    answers.put((pl.coalesce("class", group) if "class" in answers.frame else group).alias("class"))
    answers.notes.append(
        "These have the same questions and different students, so they are classes: "
        f"{listed(dict.fromkeys(classes))}."
    )


def _groups_of_parts(answers: Answers) -> list[list[int]]:
    """The parts, put together where they share more students than namesakes would explain."""
    keys = [role for role in ("student", "name") if role in answers.frame]
    rosters: list[set[str]] = [set() for _ in answers.parts]
    people = answers.distinct("part", *keys).with_columns(_spelling(pl.col(keys).cast(pl.String)))
    for at, student, *name in people.rows():
        # A place in the register says nothing beside a name, and a place in the file nothing at all.
        is_place = answers.parts[at].is_numbered or (any(name) and re.match(_REGISTER_NUMBER, student or ""))
        rosters[at].update(filter(None, name if is_place else [student, *name]))
    sizes = Counter(people["part"])
    classes = [match[0] if (match := _CLASS_IN_LABEL.search(part.label)) else "" for part in answers.parts]

    def are_linked(one: int, other: int) -> bool:
        # Names such as 8A and 8B speak for two classes, and a small class may be half namesakes.
        share = 3 / 4 if len({classes[one], classes[other]} - {""}) == 2 else 1 / 3
        return len(rosters[one] & rosters[other]) > share * min(sizes[one], sizes[other])

    groups: list[list[int]] = []
    for at in range(len(rosters)):
        linked = [group for group in groups if any(are_linked(at, other) for other in group)]
        groups = [group for group in groups if group not in linked] + [[*chain.from_iterable(linked), at]]
    return groups


def _split_labels(labels: list[str], groups: list[list[int]]) -> tuple[list[str], list[str]]:
    """Each label as a class, which is the words that all of its group have and no other; and as a quiz."""
    if len(groups) == len(labels):
        return labels, [""] * len(labels)
    words = [_WORD.findall(label) for label in labels]
    classes, quizzes = list(labels), list(labels)
    for group in groups:
        elsewhere = {word for at, some in enumerate(words) if at not in group for word in some}
        own = [
            word
            for word in words[group[0]]
            if word not in elsewhere and all(word in words[at] for at in group)
        ]
        for at in group:
            pieces = re.split(f"({_WORD.pattern})", labels[at])
            classes[at] = " ".join(own)
            quizzes[at] = "".join(piece for piece in pieces if piece not in own).strip(" _-/")
    return classes, quizzes


def _take_names_from_notes(people: pl.DataFrame, answers: Answers) -> None:
    """A sheet, file or column that was left out may be named after a student, and the notes get shared."""
    if not any("'" in note for note in answers.notes):
        return
    known = pl.concat([people["id"], people["shown"]]).drop_nulls().unique()
    known = known.filter(known.str.contains(r"^\D{2,}$|@"))
    words = {
        word for name in known for word in re.findall(r"[^\W\d_]{2,}", name.partition("@")[0].casefold())
    }

    def hidden(quoted: re.Match[str]) -> str:
        is_named = words.intersection(re.findall(r"[^\W\d_]+", quoted[0].casefold()))
        return "one named like a student" if is_named else quoted[0]

    answers.notes = [re.sub(r"""(?<!\w)('[^']*'|"[^"]*")""", hidden, note) for note in answers.notes]


def _label(answers: Answers) -> pl.Expr:
    return _PART.replace_strict(
        {at: part.label for at, part in enumerate(answers.parts)}, return_dtype=pl.String
    )


def _prefixed(answers: Answers) -> pl.Expr:
    return pl.format("{}: {}", pl.coalesce(_CLASS, _label(answers)), _ID)


def _spelling(cells: pl.Expr) -> pl.Expr:
    """A name or an address in lower case, with single spaces and the surname last."""
    return (
        cells.str.to_lowercase().str.replace_all(r"\s+", " ").str.replace(r"^([^,]+?) ?, ?([^,]+)$", "$2 $1")
    )


def _numbered(people: pl.DataFrame, answers: Answers) -> pl.DataFrame:
    numbered = [at for at, part in enumerate(answers.parts) if part.is_numbered]
    if not numbered:
        return people
    answers.notes.append("The students have no ids, so they are numbered from 1 in the order of the file.")
    if len(answers.parts) == 1:
        return people
    return people.with_columns(id=pl.when(_PART.is_in(numbered)).then(_prefixed(answers)).otherwise(_ID))


def _without_rounded_ids(people: pl.DataFrame, answers: Answers) -> pl.DataFrame:
    """A spreadsheet saves a long id as 1.23457E+11, which several students then share."""
    is_rounded = _ID.str.contains(r"^\d([.,]\d{1,5})?E\+\d\d$")
    rounded = people.filter(is_rounded)
    if rounded["shown"].has_nulls():
        raise KcgraphError(
            f"{answers.name}: a spreadsheet has rounded the students' ids, as in {rounded['id'][0]!r}. "
            "Export the file again with that column as text, or name another with --column student=NAME."
        )
    if len(rounded):
        answers.notes.append("Students whose ids a spreadsheet has rounded are known by name.")
    return people.with_columns(id=pl.when(is_rounded).then(_NAME).otherwise(_ID))


def _with_local_ids(people: pl.DataFrame, answers: Answers) -> pl.DataFrame:
    """An id that has different names in different files only counts the rows, or a class's pupils."""
    named = people.drop_nulls(["id", "shown"]).with_columns(spelling=_spelling(_NAME))
    shared = (
        named.group_by("id")
        .agg(names=pl.col("spelling").n_unique(), rows=pl.len())
        .filter(pl.col("rows") > 1)
    )
    clashes = int((shared["names"] > 1).sum())
    if not clashes:
        return people
    if 2 * clashes <= len(shared) or clashes == 1:
        answers.notes.append(
            f"The name differs between rows for {counted(clashes, 'id')}. Each id is one student."
        )
        return people
    if named.n_unique("spelling") < 0.75 * named.n_unique(["id", "spelling"]):
        answers.notes.append("The ids do not stay with the same names, so students are known by name.")
        return people.with_columns(id=pl.coalesce(_NAME, _ID))
    answers.notes.append(
        "The same ids stand for different people, so each id gets its class or file before it."
    )
    return people.with_columns(id=_prefixed(answers))


def _with_ids_by_name(people: pl.DataFrame, answers: Answers) -> pl.DataFrame:
    """A row that has only a name takes the one id that the name has elsewhere."""
    if not people["shown"].count():
        return people
    people = people.with_columns(spelling=_spelling(pl.coalesce(_NAME, _ID)))
    true_id = _ID.filter(_NAME.is_not_null() & (_ID != _NAME)).drop_nulls()
    only_id = pl.when(true_id.n_unique() == 1).then(true_id.first()).over("spelling")
    lacks_id = _ID.is_null() | _NAME.is_null()
    people = people.with_columns(found=pl.when(lacks_id).then(only_id))
    if matched := people.filter(pl.col("found").ne_missing(_ID))["found"].drop_nulls().n_unique():
        answers.notes.append(f"Rows with no id were matched by name, for {counted(matched, 'student')}.")
    return people.with_columns(id=pl.coalesce("found", _ID, _NAME))


def _with_one_spelling(people: pl.DataFrame, answers: Answers) -> pl.DataFrame:
    """Two spellings of a name or address are one student. So are 7 and 007, if no file has both."""
    people = people.with_columns(spelling=_spelling(_ID).str.replace(r"^0*(\d+?)(\.0+)?$", "$1"))
    if people.n_unique("spelling") == people.n_unique("id"):
        return people
    is_one = _ID.str.contains(r"[\s@,]") | ~pl.col("together").any().over("spelling")
    usual = _ID.sort_by(_PART, _ID.str.contains("@") & (_ID.str.to_lowercase() != _ID), _ID).first()
    settled = people.with_columns(together=_ID.n_unique().over("spelling", "part") > 1).with_columns(
        id=pl.when(is_one).then(usual.over("spelling")).otherwise(_ID)
    )
    if merged := people.n_unique("id") - settled.n_unique("id"):
        answers.notes.append(
            f"Names or ids that are only written differently ({merged:,} such) count as one student."
        )
    if alike := settled.n_unique("id") - settled.n_unique("spelling"):
        answers.notes.append(
            f"Ids that differ only in letter case, leading zeros or a decimal point ({alike:,} such) count "
            "as different students. If they are the same, write them in one way."
        )
    return settled


def _with_classes_apart(people: pl.DataFrame, answers: Answers) -> pl.DataFrame:
    """A name or number that answers the same item in two classes is two students."""
    twice = people.drop_nulls("group").filter(_CLASS.n_unique().over("id") > 1)
    if not len(twice):
        return people
    local = twice.filter(_ID.str.contains(rf"{_REGISTER_NUMBER}|^[^\d@]+$"))
    if len(local):
        answers.need_every_row("several classes have a student of one name or number")
    most_are = 2 * twice.n_unique("id") > people.n_unique("id")
    by_numbers = most_are and local["id"].str.contains(_REGISTER_NUMBER).all()
    occasion = [pl.col(role) for role in ("student", "item", "kc", "quiz") if role in answers.frame]
    occasion += [_label(answers)] if "part" in answers.frame and not by_numbers else []
    rows = answers.frame.filter(pl.col("student").is_in(local["student"].implode()))
    clashing = rows.filter(pl.col("class").n_unique().over(occasion) > 1)["student"]
    split = local.filter(pl.col("student").is_in(clashing.implode()))["id"].unique()
    if len(split):
        answers.notes.append(
            f"Where several classes have a student of one name or number ({len(split):,} such), the class is "
            "put before it. To count each as one student, use --column class=."
        )
        is_split = _ID.is_in(split.implode()) & _CLASS.is_not_null()
        return people.with_columns(id=pl.when(is_split).then(pl.format("{}: {}", _CLASS, _ID)).otherwise(_ID))
    if most_are and len(answers.parts) == 1:
        answers.notes.append(
            f"The column {answers.parts[0].columns.pop('class')!r} is no class, and was not read."
        )
        return people.with_columns(group=pl.lit(None, pl.String))
    answers.notes.append(
        f"A student who is in several classes ({twice.n_unique('id'):,} such) counts once, in the last."
    )
    return people


def _note_shared_numbers(people: pl.DataFrame, answers: Answers) -> None:
    if len(answers.parts) == 1 or people["shown"].count() or people["group"].count():
        return
    shared = people.filter(_PART.n_unique().over("id") > 1)["id"]
    if len(shared) and shared.str.contains(r"^\d\d?$" if answers.is_wide else _REGISTER_NUMBER).all():
        answers.notes.append(
            "A number that is in several files counts as one student. If the files are classes that each "
            "number their own students, add a class column."
        )
