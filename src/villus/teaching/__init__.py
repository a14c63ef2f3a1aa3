"""Heads from stored features, without PyTorch."""
