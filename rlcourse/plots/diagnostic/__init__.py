"""Widgets that show why a method wins on its environment of `rlcourse.envs.diagnostic`."""
