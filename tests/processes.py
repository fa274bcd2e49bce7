import subprocess
import time
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def running(command, **options):
    """A process that is gone afterwards, with all that it started."""
    process = subprocess.Popen(command, **options)
    try:
        yield process
    finally:
        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        process.kill()
        process.wait()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result
