"""Makes a grading kernel send its output after each megabyte. Each kernel runs this as it starts.

A kernel normally gathers text for 0.2 s. A loop can print a gigabyte in that time, and would then
be reported as using too much memory and not as printing too much.
"""

import sys
from typing import Any


def _send_promptly(stream: Any) -> None:
    write, waiting = stream.write, 0

    def write_and_send(text: str) -> int:
        nonlocal waiting
        written = write(text)
        if (waiting := waiting + len(text)) > 10**6:
            waiting = 0
            stream.flush()
        return written

    stream.write = write_and_send


if __name__ == "__main__":
    _send_promptly(sys.stdout)
    _send_promptly(sys.stderr)
del sys, Any  # a student who forgot to import them must not pass
