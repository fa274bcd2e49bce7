"""The one loop, its callbacks, evaluation, and the run folder."""
