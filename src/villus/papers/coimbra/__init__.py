"""Coimbra et al. (2006), reconstructed: its tables, its figure and a model that `analyze` accepts."""

from villus.papers.coimbra.experiment import reproduce_coimbra
from villus.papers.coimbra.results import CoimbraResults

__all__ = ["CoimbraResults", "reproduce_coimbra"]
