"""Python runs this in each process that the checks start. It cuts fixed costs, and no work."""

import atexit
import gc
import sys

# jsonschema imports this if it can, and it builds a parser for formats that notebooks never use.
sys.modules["rfc3987_syntax"] = None
sys.modules["debugpy"] = None  # likewise ipykernel, for a debugger that no check opens
# Or a quarter of the time of importing goes on collecting garbage, and half a second of ending.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
