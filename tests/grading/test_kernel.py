import threading
from contextlib import closing

import pytest

from rlcourse.grading.kernel import Halted, Kernel, Limits


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_endless_printing_is_named_as_that_however_quick_the_processor(stream):
    with closing(Kernel(Limits(gigabytes=0.4), threading.Event())) as kernel:
        assert kernel.run("sys").error == "NameError"
        # As if the loop could fill the memory before the kernel's timer sends anything.
        assert not kernel.run(f"import sys; sys.{stream}.flush_interval = 999").error
        with pytest.raises(Halted, match="printed more than 20 MB"):
            kernel.run(f"while True: print('x' * 9999, file=sys.{stream})")
