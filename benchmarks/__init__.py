"""The product beside the plain recipes that it replaces. See docs/benchmarks.md."""
