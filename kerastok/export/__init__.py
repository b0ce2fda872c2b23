"""Writes tokenizers and whole models as .tflite files that need only builtin ops."""

from kerastok.export.errors import ExportError
from kerastok.export.tflite import export_tflite

__all__ = ["ExportError", "export_tflite"]
