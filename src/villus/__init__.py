"""Villus reads capsule endoscopy exams, offline. Research software, not a medical device."""

__version__ = "0.1.0"
