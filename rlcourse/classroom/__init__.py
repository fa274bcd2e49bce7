"""What lessons use to teach: live source, checks for exercises, and the probe environments."""

from rlcourse.classroom.checks import check
from rlcourse.classroom.probing import probe
from rlcourse.classroom.seeds import own_seeds
from rlcourse.classroom.source import show_source

__all__ = ["check", "own_seeds", "probe", "show_source"]
