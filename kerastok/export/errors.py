"""The error of an export."""


class ExportError(ValueError):
    """The model doesn't convert to builtin ops, or the file gave other results than Keras."""
