"""The demo's synthetic exam, drawn by code."""
