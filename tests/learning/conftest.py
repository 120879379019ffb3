import pytest

import kcgraph


@pytest.fixture(scope="session")
def course(tmp_path_factory):
    """A folder with the log.csv and truth.csv of a small course."""
    folder = tmp_path_factory.mktemp("course")
    kcgraph.simulate(folder, seed=12, kcs=8, students=1200, answers=80, order="curriculum")
    return folder


@pytest.fixture(scope="session")
def truth(course):
    return [tuple(line.split(",")) for line in (course / "truth.csv").read_text().split()[1:]]


@pytest.fixture(scope="session")
def learned(course, tmp_path_factory):
    return kcgraph.learn(course / "log.csv", tmp_path_factory.mktemp("learned") / "run")
