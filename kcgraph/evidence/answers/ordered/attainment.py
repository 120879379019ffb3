"""What a KC's overall mastery says of its parents: few master a KC for which few are ready.

The tests compare students within a KC, so they say least where almost nobody is ready. This compares the KCs.
It counts only as far as the edges that the tests found bear it out.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kcgraph.arrays import Floats
from kcgraph.evidence.answers.support import SetGains, fit_prior, set_chances

ITERATIONS = 6
DEGREES = 8
"""Those of Student's t, which the residuals follow: some KCs are just hard."""
PRIOR_KCS, READINESS_VARIANCE = 2, 0.05
"""The regression is drawn toward no relation, as if by so many more KCs whose readiness has this variance."""
LEAST_VARIANCE = 0.04**2
"""Added to that of the residuals."""


def with_attainment(evidence: SetGains, mastery: Floats, readiness: Floats) -> SetGains:
    """Add to each set's gain how well its mean readiness predicts the KC's mean mastery.

    The regression over the KCs is fitted by expectation maximisation. ``mastery`` (kcs,) is NaN where
    it is unknown, and ``readiness`` is (kcs, sets).
    """
    is_met = ~np.isnan(mastery)
    mastery, readiness = mastery[is_met, None], readiness[is_met]
    log_weights = evidence.log_weights(fit_prior(evidence))[is_met]
    log_density, precision = np.zeros_like(readiness), np.ones_like(readiness)
    for _ in range(ITERATIONS):
        weight = precision * set_chances(log_weights + log_density)
        x, y = (values - (weight * values).sum() / weight.sum() for values in (readiness, mastery))
        slope = max((weight * x * y).sum(), 0) / ((weight * x**2).sum() + PRIOR_KCS * READINESS_VARIANCE)
        squares = (y - slope * x) ** 2
        variance = ((weight * squares).sum() + PRIOR_KCS * mastery.var()) / (len(mastery) + PRIOR_KCS)
        precision = (DEGREES + 1) / (DEGREES + squares / (variance + LEAST_VARIANCE))
        log_density = (DEGREES + 1) / 2 * np.log(precision)
    gain = evidence.gain.copy()
    gain[is_met] += log_density - log_density[:, :1]
    return replace(evidence, gain=gain)
