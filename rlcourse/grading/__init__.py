"""Assignments: `release` for teachers, `check` for students, and `grade`. See docs/teaching.md."""
