"""What steers a search: controls that change between generations, and options that do not."""

from dataclasses import dataclass, fields, replace

from kcgraph.arrays import Pair


@dataclass(frozen=True)
class Controls:
    """The agents' decisions for one generation. The defaults are the paper's."""

    ap: float = 0.4
    """Ambient pressure: the share of the population that is superior. The rest explore."""
    pf: float = 0.6
    """Positive factor: how often an explorer adds an edge that lowered the loss."""
    nf: float = 0.4
    """Negative factor: how often an explorer drops an edge that raised the loss."""
    promote: tuple[Pair, ...] = ()
    """Edges that every explorer tries. One that is not a candidate is ignored."""
    remove: tuple[Pair, ...] = ()
    """Edges that every explorer does without. A fixed one stays."""

    def __post_init__(self) -> None:
        faults = [name for name in ("ap", "pf", "nf") if not 0 <= getattr(self, name) <= 1]
        if faults:
            raise ValueError(f"{', '.join(faults)} must be from 0 to 1")


@dataclass(frozen=True)
class Additions:
    """A switch for each addition to Algorithm 1. The first two are for a black box, the rest for a table."""

    credit: bool = True
    """Feed back an estimate of each edge's own change in loss, in place of a count of new edges."""
    mutation: bool = True
    """Change some pairs at random, so that an edge which the population has lost can return."""
    pruning: bool = True
    """Leave out the candidates that are in no set of parents that beats its subsets."""
    best_parents: bool = True
    """Give each node the best parents that come before it in the offspring's topological order."""
    node_selection: bool = True
    """Keep the better parents node by node, as far as no cycle can result."""
    polishing: bool = True
    """Improve the best offspring by single-edge moves."""
    reordering: bool = True
    """Move nodes to better places in the topological orders of the superior members' offspring."""
    greedy_floor: bool = True
    """At the end, take over whatever greedy hill climbing does better."""

    @staticmethod
    def none() -> "Additions":
        """Algorithm 1 as published."""
        return replace(Additions(), **{field.name: False for field in fields(Additions)})


@dataclass(frozen=True)
class Options:
    """The size and length of a search."""

    population: int | None = None
    """None chooses it from the size of the problem."""
    max_generations: int = 40
    max_evaluations: int | None = None
    """No generation starts whose offspring would pass this."""
    patience: int = 6
    """The search has converged after this many generations without a better graph."""
    additions: Additions = Additions()
