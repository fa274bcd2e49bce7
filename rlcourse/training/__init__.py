"""The one loop, its callbacks, and what sets them up."""
