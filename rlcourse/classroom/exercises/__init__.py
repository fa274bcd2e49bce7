"""For each rule that a lesson asks for: inputs to try it on, and its classic mistakes."""

from rlcourse.classroom.exercises import comparison, control, episodic, values
from rlcourse.classroom.exercises.exercise import Exercise

EXERCISES = values.EXERCISES | episodic.EXERCISES | control.EXERCISES | comparison.EXERCISES

__all__ = ["EXERCISES", "Exercise"]
