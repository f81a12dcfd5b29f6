"""Kernel members of a pool."""
