"""Repairs for the program that reads the module: its SPIR-V version, and its profile's `lacks`."""
