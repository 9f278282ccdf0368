"""Checking an installation: what was built, and whether each kernel agrees with its reference."""
