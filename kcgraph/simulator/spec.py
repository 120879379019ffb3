"""The settings of a simulated course."""

from dataclasses import dataclass
from typing import Literal, get_args

from kcgraph.errors import KcgraphError

Mechanism = Literal["gated", "weakest", "additive", "none"]
Growth = Literal["sudden", "gradual"]
Order = Literal["random", "curriculum", "adaptive", "sitting"]

MAX_SIMULATED = 100_000_000


@dataclass(frozen=True)
class CourseSpec:
    """What to simulate."""

    kcs: int = 30
    students: int = 1000
    answers: int = 300
    """For each student. In one sitting, each student answers every item once instead."""
    mechanism: Mechanism = "gated"
    """How a prerequisite acts. ``gated``: a KC is rarely learned before it. ``weakest``: the weakest one
    caps success. ``additive``: each missing one costs some success. ``none``: there are none."""
    growth: Growth = "sudden"
    """Whether a KC is learned all at once or a little at a time."""
    order: Order = "random"
    """``adaptive`` is a curriculum that moves on after three right answers. ``sitting`` is an exam."""
    items_per_kc: int = 4
    learning_rate: float = 0.3
    """The share of what is still unknown of a KC that one answer teaches, on average."""
    multi_kc: float = 0.0
    """The share of items that need a second KC too."""
    forgetting: float = 0.0
    """The share of a KC that is lost in the time that it takes to answer once for every KC."""
    partial_credit: bool = False
    topics: float = 0.0
    """The SD of a student's extra ability on each run of six KCs. That of general ability is 1."""
    leak: float = 0.08
    """With ``gated``, how much of the usual learning happens while a prerequisite is missing."""

    def __post_init__(self) -> None:
        least = {"kcs": 2, "students": 1, "answers": 1, "items_per_kc": 1, "topics": 0}
        choices = {"mechanism": Mechanism, "growth": Growth, "order": Order}
        faults = [
            f"{name} must be at least {low}" for name, low in least.items() if getattr(self, name) < low
        ]
        faults += [
            f"{name} must be from 0 to 1"
            for name in ("learning_rate", "multi_kc", "forgetting", "leak")
            if not 0 <= getattr(self, name) <= 1
        ]
        faults += [
            f"{name} must be one of {', '.join(get_args(kind))}"
            for name, kind in choices.items()
            if getattr(self, name) not in get_args(kind)
        ]
        each = self.kcs * self.items_per_kc if self.order == "sitting" else max(self.answers, self.kcs)
        if self.students * each > MAX_SIMULATED:
            faults.append(f"students times answers, or times KCs, must be at most {MAX_SIMULATED:,}")
        if faults:
            raise KcgraphError("Cannot simulate this course: " + "; ".join(faults) + ".")
