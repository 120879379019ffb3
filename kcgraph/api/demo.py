"""``learn`` on a built-in course."""

from kcgraph.api.learn import learn
from kcgraph.files import PathLike
from kcgraph.progress import Progress, silent
from kcgraph.run import Run
from kcgraph.simulator.courses import demo_course


def demo(out: PathLike | None = None, *, progress: Progress = silent) -> Run:
    """Learn the graph of a simulated maths course from its answers, and write the run folder if given."""
    progress("Simulating a maths course")
    return learn(demo_course().log, out, progress=progress)
