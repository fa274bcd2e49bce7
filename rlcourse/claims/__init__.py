"""The experiments in which each method beats its baselines, and their figures."""

from rlcourse.claims.claim import Claim, every_claim, load
from rlcourse.claims.figures import contest, dial, environment, overview
from rlcourse.claims.tables import table

__all__ = ["Claim", "contest", "dial", "environment", "every_claim", "load", "overview", "table"]
