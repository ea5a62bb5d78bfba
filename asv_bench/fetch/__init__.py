"""Rebuild the benchmarks' data from its public sources. docs/benchmarks.md gives the credits."""
