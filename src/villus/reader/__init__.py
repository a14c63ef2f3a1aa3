"""The reader: a local server and its static page."""

from villus.reader.quick import quick_read
from villus.reader.server import Reader, view

__all__ = ["Reader", "quick_read", "view"]
