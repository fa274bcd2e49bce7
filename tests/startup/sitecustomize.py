"""Python runs this in each process that the checks start. It cuts fixed costs, and no work."""

import atexit
import gc
import os
import sys
from types import SimpleNamespace

# jsonschema imports this if it can, and it builds a parser for formats that notebooks never use.
sys.modules["rfc3987_syntax"] = None
sys.modules["debugpy"] = None  # likewise ipykernel, for a debugger that no check opens
# Or a quarter of the time of importing goes on collecting garbage, and half a second of ending.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
# An optimiser imports torch's compiler, which takes as long as torch, only to switch it off.
# The lessons' processes and pytest's own still do, as a learner's would.
if os.environ.get("PYTEST_CURRENT_TEST", "").startswith("tests/"):
    sys.modules["torch._dynamo"] = SimpleNamespace(
        disable=lambda function, *_, **__: function, graph_break=lambda: None
    )
