"""Open a saved run."""

from kcgraph.files import PathLike
from kcgraph.run import Run


def load_run(folder: PathLike) -> Run:
    """The run that ``learn`` wrote in a folder."""
    return Run.of(folder)
