"""The generator of conformance cases. README.md explains how to add some."""

import os

# Cases run in forked children, and a fork copies no threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# TensorFlow reads these as it is imported, which a family may do before `flex`.
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
