"""The next lesson, as tables: what to reteach, what to test first, and who works with whom."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from kcgraph.data.log import Log
from kcgraph.data.names import natural_key
from kcgraph.diagnosis.causes import CauseFinder, trust
from kcgraph.diagnosis.next_steps import next_steps
from kcgraph.graphs.dag import reachability
from kcgraph.graphs.graph import KCGraph
from kcgraph.kt.proficiency import ProficiencyTracer
from kcgraph.kt.tables import mastery_table
from kcgraph.kt.tracer import STATES, FitOptions
from kcgraph.planning.quizzes import (
    answer_table,
    change_table,
    history_table,
    last_tries,
    question_table,
    tag_table,
)
from kcgraph.wording import counted, first_few, printable

TABLES = ("students", "groups", "next_steps", "skills", "test_first", "questions", "changes", "history")
_CELL, _LABELS = ["student", "kc"], ["name", "class", "kc_name"]
_CLASS_ORDER = pl.col("class").rle_id()
_RETRIES = 3
_BORDERLINE = 0.15
"""A weak KC this close to the threshold gives way to a student's clearer root causes."""
_IS_ROOT, _IS_WEAK = pl.col("root_chance").is_not_null(), pl.col("state") == "weak"


@dataclass(frozen=True, eq=False)
class Plan:
    """The next lesson of each class. Lists of skills and of questions hold their names."""

    students: pl.DataFrame
    """Every student on every KC. Only a root cause has a ``root_chance``, the chance that it is one."""
    groups: pl.DataFrame
    """``group, kc, student``. A student who has a weak KC is in one group, with classmates only."""
    next_steps: pl.DataFrame
    """A row for each student, as on their slip. The ``action`` is practise, test or extend."""
    skills: pl.DataFrame
    """Each class on each KC that it was asked, in the order in which to reteach them."""
    test_first: pl.DataFrame
    """The unknown prerequisites of each student's root causes."""
    questions: pl.DataFrame
    """The most missed first."""
    changes: pl.DataFrame
    """Who improved or slipped in the latest quiz, by more than luck."""
    history: pl.DataFrame
    """Mastery after each quiz."""
    graph: KCGraph
    threshold: float
    warnings: list[str]
    """What limits the advice, and how to put it right."""
    notes: list[str]
    """How the files were read."""

    def summary(self) -> str:
        """The first advice for each class, and then the warnings and notes."""
        lines = []
        for (name,), students in self.next_steps.group_by("class", maintain_order=True):
            skills, tests = (
                table.filter(pl.col("class").eq_missing(name)) for table in (self.skills, self.test_first)
            )
            groups = students["group"].drop_nulls().n_unique()
            reteach = [
                f"{skill['kc_name']} ({counted(skill['start_here'], 'student')})"
                for skill in skills.filter(pl.col("start_here") > 0).head(3).iter_rows(named=True)
            ]
            lines += [
                f"{name or 'The class'}: {counted(len(students), 'student')}, {counted(groups, 'group')}.",
                f"  Reteach first: {', '.join(reteach) or 'nothing, as far as the answers show'}.",
            ]
            if unclear := tests["kc_name"].unique(maintain_order=True).to_list():
                lines.append(f"  Test first: {first_few(unclear, 3)}.")
        return "\n".join(map(printable, [*lines, *self.warnings, *self.notes]))


def plan_lesson(
    log: Log, graph: KCGraph, group_size: int, threshold: float, warnings: list[str], notes: list[str]
) -> Plan:
    """Mastery and root causes are fitted to all classes together, and the advice is for each apart."""
    edges = {(edge.prerequisite, edge.dependent): trust(edge) for edge in graph.edges}
    tracer = ProficiencyTracer.fit(log, FitOptions(edges=edges, root_causes=True))
    mastery = mastery_table(tracer, log, threshold, graph.index)
    finder = CauseFinder(graph, mastery, threshold)
    answers, roster = answer_table(log), _roster(log)
    tags = tag_table(answers, log, graph)
    kcs = pl.DataFrame({"kc": list(graph.index), "kc_name": [kc.name for kc in graph.kcs]})
    students = (
        roster.join(kcs, how="cross", maintain_order="left_right")
        .join(mastery.drop("root_chance"), _CELL, maintain_order="left")
        .join(_root_causes(finder, mastery), _CELL, "left", maintain_order="left")
        .select(*_CELL, "state", "mastery", "answers", "success_rate", "root_chance", *_LABELS)
    )
    links = _links(students, finder.graph)
    skills = _skills(students, links, tags, graph)
    groups = _groups(students, links, skills, group_size, threshold)
    changes = change_table(tags).join(roster.drop("class"), "student", "left", maintain_order="left")
    return Plan(
        students=students,
        groups=groups,
        next_steps=_slips(_next_kcs(students, groups, graph, threshold), students, links, tags),
        skills=skills,
        test_first=_test_first(links),
        questions=question_table(tags, log),
        changes=changes.join(kcs, "kc", "left", maintain_order="left"),
        history=history_table(tracer, log, answers, threshold),
        graph=graph,
        threshold=threshold,
        warnings=warnings,
        notes=notes,
    )


def _roster(log: Log) -> pl.DataFrame:
    """``student, name, class``, by class and name. Two classmates of one name get their ids after it."""
    rows = [(one, log.student_names.get(one, one), log.student_classes.get(one)) for one in log.students]
    rows.sort(key=lambda row: (row[2] is None, natural_key(row[2] or ""), row[2], natural_key(row[1])))
    roster = pl.DataFrame(rows, dict.fromkeys(("student", "name", "class"), pl.String), orient="row")
    is_shared = pl.len().over("class", "name") > 1
    return roster.with_columns(
        name=pl.when(is_shared).then(pl.format("{} ({})", "name", "student")).otherwise("name")
    )


def _root_causes(finder: CauseFinder, mastery: pl.DataFrame) -> pl.DataFrame:
    """``student, kc, root_chance``"""
    kcs, parts = pl.Series("kc", list(finder.graph.index)), []
    for block in finder.blocks(mastery):
        chances = finder.causes(block).astype(float)
        kc, student = chances.nonzero()
        ids = pl.DataFrame([pl.Series("student", block.students).gather(student), kcs.gather(kc)])
        parts.append(ids.with_columns(root_chance=chances[kc, student].round(3)))
    return pl.concat(parts)


def _links(students: pl.DataFrame, graph: KCGraph) -> pl.DataFrame:
    """A student's row on each prerequisite of each weak KC, whose own columns start with ``weak_``."""
    pairs = [(edge.prerequisite, edge.dependent) for edge in graph.edges]
    edges = pl.DataFrame(pairs, {"kc": pl.String, "weak_kc": pl.String}, orient="row")
    weak = students.filter(_IS_WEAK).select("student", weak_kc="kc", weak_name="kc_name", weak_root=_IS_ROOT)
    weak = weak.join(edges, "weak_kc", maintain_order="left_right")
    return students.join(weak, _CELL, maintain_order="left_right")


def _commonest_first(names: str) -> pl.Expr:
    distinct = pl.col(names).unique(maintain_order=True)
    return distinct.sort_by(pl.col(names).unique_counts(), descending=True, maintain_order=True)


def _skills(students: pl.DataFrame, links: pl.DataFrame, tags: pl.DataFrame, graph: KCGraph) -> pl.DataFrame:
    """Ranked by the students whose trouble starts there, times log(e + the KCs that build on it)."""
    answers = pl.col("answers")
    skills = students.group_by("kc", "kc_name", "class", maintain_order=True).agg(
        **{state: (pl.col("state") == state).sum() for state in STATES},
        start_here=_IS_ROOT.sum(),
        answers=answers.sum(),
        success_rate=((answers * pl.col("success_rate")).sum() / answers.sum()).round(4),
    )
    onward = links.filter(_IS_ROOT).group_by("class", "kc")
    back = links.filter(_IS_WEAK, ~pl.col("weak_root")).group_by("class", kc="weak_kc")
    for more in (
        onward.agg(held_back=pl.col("student").n_unique(), holds_back=_commonest_first("weak_name")),
        back.agg(waits_for=_commonest_first("kc_name")),
        tags.group_by("class", "kc").agg(last_asked=pl.col("quiz").get(pl.col("quizzes_ago").arg_min())),
    ):
        skills = skills.join(more, ["class", "kc"], "left", nulls_equal=True, maintain_order="left")
    leads_to = pl.col("kc").replace_strict(dict(zip(graph.index, graph.leads_to, strict=True)))
    skills = skills.filter(answers > 0).with_columns(pl.col("held_back").fill_null(0), leads_to=leads_to)
    score = pl.col("start_here") * (pl.col("leads_to") + math.e).log()
    return skills.sort(_CLASS_ORDER, -score, -pl.col("weak").cast(int), maintain_order=True)


def _test_first(links: pl.DataFrame) -> pl.DataFrame:
    """The KC that the most students of a class wait on comes first."""
    unknown = links.filter("weak_root", state="unknown")
    tests = unknown.group_by(*_CELL, "answers", *_LABELS, maintain_order=True).agg(may_explain="weak_name")
    waiting = pl.len().over("class", "kc").cast(pl.Int64)
    return tests.sort(_CLASS_ORDER, -waiting, "kc", maintain_order=True)


def _groups(
    students: pl.DataFrame, links: pl.DataFrame, skills: pl.DataFrame, size: int, threshold: float
) -> pl.DataFrame:
    """Of their root causes that have no weak prerequisite, each student joins the first to be retaught.

    That keeps the groups to few KCs. A KC's students are split evenly, with those of like mastery together.
    """
    order = skills.select("class", "kc").with_row_index("place")
    waiting = links.filter(_IS_WEAK).select("student", kc="weak_kc")
    roots = students.filter(_IS_ROOT).join(waiting, _CELL, "anti", maintain_order="left")
    roots = roots.join(order, ["class", "kc"], nulls_equal=True, maintain_order="left")
    roots = roots.sort(pl.col("mastery") > threshold - _BORDERLINE, "place", maintain_order=True)
    chosen = roots.unique("student", keep="first", maintain_order=True)
    chosen = chosen.sort("place", "mastery", maintain_order=True)
    members = chosen.group_by("place", "kc", maintain_order=True).agg("student").drop("place")
    groups = ((kc, group) for kc, sharing in members.rows() for group in _split_evenly(sharing, size))
    rows = [(number, kc, student) for number, (kc, group) in enumerate(groups, 1) for student in group]
    return pl.DataFrame(rows, {"group": pl.Int64, "kc": pl.String, "student": pl.String}, orient="row")


def _split_evenly(students: list[str], size: int) -> Iterator[list[str]]:
    count = math.ceil(len(students) / size)
    for at in range(count):
        yield students[at * len(students) // count : (at + 1) * len(students) // count]


def _next_kcs(students: pl.DataFrame, groups: pl.DataFrame, graph: KCGraph, threshold: float) -> pl.DataFrame:
    """``student, action, kc, group``.

    A student with no weak KC is tested on an unknown one, unless they have mastered what builds on it.
    """
    rows = [(student, "practise", kc, group) for group, kc, student in groups.rows()]
    others = students.join(groups, "student", "anti", maintain_order="left")
    others = others.with_columns(pl.col("state").cast(pl.Enum(STATES)).to_physical())
    mastery, answers, states = (
        others[name].to_numpy().reshape(-1, len(graph.kcs)) for name in ("mastery", "answers", "state")
    )
    mastered = STATES.index("mastered")
    is_behind_them = (states == mastered).astype(np.float32) @ reachability(graph.digraph).T > 0
    states = np.where(is_behind_them, mastered, states)
    for at, student in enumerate(others["student"][:: len(graph.kcs)]):
        steps = next_steps(graph, mastery[at], answers[at], states[at], threshold, None)
        action, kc = (steps[0].action, steps[0].kc) if steps else ("extend", None)
        rows.append((student, action, kc, None))
    schema = dict.fromkeys(("student", "action", "kc"), pl.String) | {"group": pl.Int64}
    return pl.DataFrame(rows, schema, orient="row")


def _slips(
    steps: pl.DataFrame, students: pl.DataFrame, links: pl.DataFrame, tags: pl.DataFrame
) -> pl.DataFrame:
    tries = last_tries(tags.join(steps, _CELL, "semi", maintain_order="left"))
    missed = tries.filter("missed").sort(-pl.col("quizzes_ago"), "row")
    slips = students.select("student", "name", "class").unique(maintain_order=True)
    slips = slips.join(steps, "student", maintain_order="left")
    for more in (
        students.select(*_CELL, "kc_name"),
        links.group_by(_CELL).agg(helps_with="weak_name"),
        links.filter(state="unknown").group_by("student", kc="weak_kc").agg(test_first="kc_name"),
        missed.group_by(_CELL).agg(retry=pl.col("question").tail(_RETRIES)),
    ):
        slips = slips.join(more, _CELL, "left", maintain_order="left")
    return slips.with_columns(
        missed_latest=~pl.col("student").is_in(tags.filter(quizzes_ago=0)["student"].unique().implode())
    )
