"""Whether the clearest links of an ordered log come from abilities that some KCs share, such as a topic's.

One pair cannot show this, so the leaders are tested together. A shared ability has three marks. It helps
students who lack the KC. It links two KCs both ways alike. Practising one does not help the other.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kcgraph.arrays import Floats
from kcgraph.evidence.answers.ordered.group import MASTERY, PRACTICE, SUPPORT
from kcgraph.evidence.answers.ordered.shortlist import Shortlist
from kcgraph.kt.mastery_model import GUESS, Parameters

REFUSAL = (
    "Where KCs go together, they do so both ways alike, and practising one does not help the other. "
    "That points to an ability that they share, not to prerequisites."
)
LEAST_LEADERS = 3
GUESS_SHARE = 0.08
"""The share of the effect that must fall on students without mastery."""
ECHO_SHARE = 0.3
"""The share of the leaders' score that their reverses must reach."""
ECHO_PER_PRACTICE = 3.0
"""How many times the score from practice alone they must reach."""


def are_traits(chosen: Shortlist, fitted: Parameters, by_practice: Callable[[], Floats]) -> bool:
    """``by_practice`` repeats the first screen with the practice signal alone."""
    effect = fitted.slopes[:, SUPPORT + MASTERY]
    if len(chosen.first_leaders) < LEAST_LEADERS or effect[GUESS] <= GUESS_SHARE * effect.sum():
        return False
    prerequisites, dependents = np.array(chosen.first_leaders).T
    forward = _z(chosen.first_screen[dependents, prerequisites])
    echo = forward @ _z(chosen.first_screen[prerequisites, dependents])
    if echo <= ECHO_SHARE * forward @ forward:
        return False
    return bool(echo > ECHO_PER_PRACTICE * forward @ _z(by_practice()[dependents, prerequisites]))


def all_from_practice(parameters: Parameters) -> Parameters:
    """The parameters, with all of a prerequisite's effect put down to its practice."""
    slopes = parameters.slopes.copy()
    slopes[:, SUPPORT + PRACTICE] += slopes[:, SUPPORT + MASTERY]
    slopes[:, SUPPORT + MASTERY] = 0
    return replace(parameters, slopes=slopes)


def _z(gain: Floats) -> Floats:
    return np.sign(gain) * np.sqrt(2 * np.abs(gain))
