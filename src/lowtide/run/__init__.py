"""Runs compute shaders on a real device. Needs the `check` extra."""
