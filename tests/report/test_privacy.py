from dataclasses import replace

import polars as pl
import pytest

from kcgraph import export
from kcgraph.graphs.graph import KC
from kcgraph.report.page import report_page
from tests.runs.handmade import graph_of, mastery_of, run_of, supported


def class_where(students, result, **overview):
    """Forty pupils answered ``a``, and the first few also ``reading``, all with this result."""
    graph = graph_of(
        [supported("reading", "a", students=students, rate_with=result, rate_without=result / 2)]
    )
    graph = replace(graph, kcs=(graph.kcs[0], KC("reading", "reading", students, 8 * students, thin=True)))
    mastery = mastery_of(
        {f"pupil-{n}": {"a": 0.1} | ({"reading": result} if n < students else {}) for n in range(40)}
    )
    return run_of(graph, mastery, **overview)


def page(run):
    return report_page(run.kc_graph, run.overview, run.mastery, run.history, run.transcript)


def exported(run):
    return export(run, format="svg").text


def in_a_notebook(run):
    return run._repr_svg_()


@pytest.mark.parametrize("shown", [page, exported, in_a_notebook])
def test_not_a_byte_depends_on_a_small_group_s_results_or_size(shown):
    assert shown(class_where(1, 0.1)) == shown(class_where(1, 0.9)) == shown(class_where(9, 0.3))
    assert shown(class_where(10, 0.1)) != shown(class_where(10, 0.9))


@pytest.mark.parametrize("shown", [page, exported])
def test_the_one_student_whose_state_is_known_is_not_given_away(shown):
    def with_state(state):
        run = class_where(20, 0.5)
        states = pl.when(student="pupil-0").then(pl.lit(state)).otherwise(pl.lit("unknown"))
        return replace(run, mastery=run.mastery.with_columns(state=states))

    assert shown(with_state("weak")) == shown(with_state("mastered"))


def test_the_page_names_no_student_even_where_a_note_does():
    text = page(class_where(20, 0.9, notes=["Ann Lee and Ann  Lee were taken as one student."]))
    assert "pupil-" not in text
    assert "Ann Lee" not in text
