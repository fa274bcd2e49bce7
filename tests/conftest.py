import gc
import os
import re
import signal
from pathlib import Path

import hypothesis
import pytest
import torch

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
torch.set_num_threads(1)
# The kernels and commands that we start share the cores, so their idle threads must not spin.
os.environ |= {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_NUM_THREADS": "1"}
# Other tests have the other core, so a sweep's second worker would only import torch once more.
os.environ["LOKY_MAX_CPU_COUNT"] = "1"
paths = str(Path(__file__).parent / "startup"), os.environ.get("PYTHONPATH")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_collection_finish():
    gc.freeze()  # or each gc.collect() would walk through every module


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.suffix != ".ipynb":
            continue
        item.add_marker(pytest.mark.xdist_group(item.path.stem))  # its cells share a kernel
        if item.path.parent.name == "assignments" and "assert " not in item.cell.source:
            # An assignment's experiment checks no score, so further seeds would only repeat it.
            item.cell.source = re.sub(r"(own_seeds\(.*), \d+\)", r"\1, 1)", item.cell.source)
