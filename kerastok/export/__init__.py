"""Writes tokenizers and whole models as .tflite files that need only builtin ops.

`tflite.py` has the steps. This file imports none of them, so that `metadata.py` can describe a file
without TensorFlow.
"""


class ExportError(ValueError):
    """The model doesn't convert to builtin ops, or the file gave other results than Keras."""
