"""Tools for the tests and benchmarks. None of them shares code with the compiler it checks."""
