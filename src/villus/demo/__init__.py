"""The demo: a synthetic exam, drawn by code."""
