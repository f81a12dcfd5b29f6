"""Separatrix as a REST service and a command line."""
