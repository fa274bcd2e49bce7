"""Python runs this in each process that the checks start. It cuts fixed costs, and no work."""

import atexit
import gc
import sys

# jsonschema imports this if it can, and it builds a parser for formats that notebooks never use.
sys.modules["rfc3987_syntax"] = None
# Or a process that has torch spends half a second collecting garbage as it ends.
atexit.register(gc.freeze)
