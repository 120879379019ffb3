"""class.html: a plan as one offline page, which needs no script to be read or printed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil
from typing import Any

import polars as pl

from kcgraph.planning.lesson import Plan
from kcgraph.report.rendering import render
from kcgraph.wording import first_few

Row = dict[str, Any]

_GRID_COLUMNS = 12
"""As many skills as fit across A4. More go into further grids."""
_SLIP_SKILLS = 12
_PLOT_WIDTH, _PLOT_HEIGHT = 100, 20


@dataclass(frozen=True)
class ClassView:
    """One class's rows of each table, arranged for the template."""

    name: str | None
    quizzes: list[str]
    """Those on the plots, from first to latest."""
    students: list[Row]
    """Rows of ``next_steps``, each with its ``cells`` by KC and the ``plotted`` ones among them."""
    skills: list[Row]
    grids: list[list[Row]]
    """The skills in teaching order, cut into columns that fit a page."""
    unasked: list[str]
    groups: dict[str, dict[int, list[Row]]]
    """The students of each group, by KC and group number."""
    tests: dict[str, list[Row]]
    questions: list[Row]
    changes: list[Row]


def class_page(plan: Plan) -> str:
    """The page, with a part for each class."""
    series = plan.history.select("class", "quiz", "quizzes_ago").unique().sort("quizzes_ago", descending=True)
    tables = (plan.next_steps, plan.skills, plan.test_first, plan.questions, plan.changes, series)
    students, *others = (_by("class", table.iter_rows(named=True)) for table in tables)
    cells = _by("student", _cells(plan).iter_rows(named=True))
    for student in (one for members in students.values() for one in members):
        student["cells"] = {cell["kc"]: cell for cell in cells[student["student"]]}
        student["plotted"] = _plotted(student)
    return render(
        "class.html",
        plan=plan,
        classes=[_view(plan, name, students[name], *(rows[name] for rows in others)) for name in students],
        threshold=f"{100 * plan.threshold:g}%",
        plot={"width": _PLOT_WIDTH, "height": _PLOT_HEIGHT, "line": round(_height(plan.threshold), 1)},
        first_few=first_few,
    )


def _by(column: str, rows: Iterable[Row]) -> dict[Any, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[row[column]].append(row)
    return found


def _view(
    plan: Plan,
    name: str | None,
    students: list[Row],
    skills: list[Row],
    tests: list[Row],
    questions: list[Row],
    changes: list[Row],
    quizzes: list[Row],
) -> ClassView:
    columns = sorted(skills, key=lambda skill: plan.graph.index[skill["kc"]])
    width = ceil(len(columns) / ceil(len(columns) / _GRID_COLUMNS))
    grouped = sorted((one for one in students if one["group"]), key=lambda one: one["group"])
    asked = {skill["kc"] for skill in skills}
    return ClassView(
        name=name,
        quizzes=[row["quiz"] for row in quizzes],
        students=students,
        skills=skills,
        grids=[columns[start : start + width] for start in range(0, len(columns), width)],
        unasked=[kc.name for kc in plan.graph.kcs if kc.id not in asked],
        groups={kc: _by("group", members) for kc, members in _by("kc", grouped).items()},
        tests=_by("kc", tests),
        questions=questions,
        changes=changes,
    )


def _height(mastery: Any) -> Any:
    return _PLOT_HEIGHT * (1 - mastery)


def _cells(plan: Plan) -> pl.DataFrame:
    """Each student on each KC that they tried, with SVG paths: a line of mastery, and a dot for each quiz."""
    ago, answers = pl.col("quizzes_ago"), pl.col("answers")
    x = (_PLOT_WIDTH * (1 - ago / ago.max().over("class"))).fill_nan(_PLOT_WIDTH)
    points = plan.history.with_columns(
        point=pl.format("{} {}", x.round().cast(int), _height(pl.col("mastery")).round(1)),
        asked=answers.is_first_distinct().over("student", "kc"),
    )
    plots = points.group_by("student", "kc").agg(
        line=pl.col("point").str.join(" "),
        dots=pl.col("point").filter("asked").str.join("h0M"),
        quizzes_ago=ago.filter("asked").min(),
    )
    return plan.students.join(plots, ["student", "kc"], maintain_order="left").select(
        "student",
        "kc",
        "kc_name",
        "answers",
        "line",
        "dots",
        "quizzes_ago",
        look=pl.when(pl.col("root_chance").is_not_null()).then(pl.lit("root")).otherwise("state"),
        # Rounded down, so that a weak skill never reads as the threshold.
        percent=(100 * pl.col("mastery")).round(6).floor().cast(int),
        right=(answers * pl.col("success_rate")).round(1).cast(pl.String).str.strip_suffix(".0"),
    )


def _plotted(student: Row) -> list[Row]:
    """The cells that fit on a slip, in teaching order: the next skill, and those asked most lately."""
    cells = student["cells"]
    kept = sorted(cells, key=lambda kc: (kc != student["kc"], cells[kc]["quizzes_ago"]))[:_SLIP_SKILLS]
    return [cell for kc, cell in cells.items() if kc in kept]
