"""What lowtide's output costs and how fast lowtide runs. `docs/benchmarks.md` has the method."""
