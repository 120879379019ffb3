"""Learn which skills depend on which from students' answers, and why a student is stuck."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kcgraph.errors import KcgraphError

if TYPE_CHECKING:
    from kcgraph.api.audit import audit
    from kcgraph.api.check import check
    from kcgraph.api.compare import compare
    from kcgraph.api.demo import demo
    from kcgraph.api.diagnose import diagnose
    from kcgraph.api.discover import discover
    from kcgraph.api.draft import draft
    from kcgraph.api.experiment import experiment
    from kcgraph.api.explain import explain
    from kcgraph.api.export import export
    from kcgraph.api.learn import learn
    from kcgraph.api.load_run import load_run
    from kcgraph.api.name import name
    from kcgraph.api.plan import plan
    from kcgraph.api.simulate import simulate
    from kcgraph.api.student import Student
    from kcgraph.api.trace import trace

__version__ = "0.3.0"
__all__ = [
    "KcgraphError",
    "Student",
    "audit",
    "check",
    "compare",
    "demo",
    "diagnose",
    "discover",
    "draft",
    "experiment",
    "explain",
    "export",
    "learn",
    "load_run",
    "name",
    "plan",
    "simulate",
    "trace",
]


def __getattr__(function: str) -> Any:
    """Import a public function on first use, so that each command loads only what it needs."""
    if function not in __all__:
        raise AttributeError(f"module 'kcgraph' has no attribute {function!r}")
    return getattr(import_module(f"kcgraph.api.{function.lower()}"), function)


def __dir__() -> list[str]:
    return __all__
