from dataclasses import replace

import numpy as np
import pytest

from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec


@pytest.fixture(scope="session")
def coded_log():
    """A small course with multi-KC items, whose answers carry Python code. Some of it does not parse."""
    log = simulate_course(CourseSpec(kcs=4, students=80, answers=16, items_per_kc=2, multi_kc=0.4), 1).log
    code = [f"def f(x):\n    return x + {item}" + " +" * (item % 2) for item in log.item]
    return replace(log, code=np.array(code, object))
