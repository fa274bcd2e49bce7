"""The teacher's tools: they set up a class, release assignments and grade them.

docs/teaching.md explains the commands. To follow `rlcourse grade` through the code, start in
`batch`.
"""
