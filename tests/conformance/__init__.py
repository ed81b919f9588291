"""The generator of conformance cases. README.md explains how to add some."""

import os

# Cases run in forked children, and a fork copies no threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
