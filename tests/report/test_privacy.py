from dataclasses import replace

from kcgraph.graphs.graph import KC
from kcgraph.report.page import report_page
from tests.runs.handmade import graph_of, mastery_of, run_of, supported


def page_of(students, result, **overview):
    """Forty pupils answered ``a``, and the first few also ``reading``, all with this result."""
    edge = supported("reading", "a", students=students, rate_with=result, rate_without=result / 2)
    graph = graph_of([edge])
    graph = replace(graph, kcs=(graph.kcs[0], KC("reading", "reading", students, 8 * students, thin=True)))
    mastery = mastery_of(
        {f"pupil-{n}": {"a": 0.1} | ({"reading": result} if n < students else {}) for n in range(40)}
    )
    run = run_of(graph, mastery, **overview)
    return report_page(run.kc_graph, run.overview, run.mastery, run.history, run.transcript)


def test_not_a_byte_of_the_page_depends_on_a_small_group_s_results_or_size():
    assert page_of(1, 0.1) == page_of(1, 0.9) == page_of(9, 0.3)
    assert page_of(10, 0.1) != page_of(10, 0.9)


def test_the_page_names_no_student_even_where_a_note_does():
    page = page_of(20, 0.9, notes=["Ann Lee and Ann  Lee were taken as one student."])
    assert "pupil-" not in page
    assert "Ann Lee" not in page
