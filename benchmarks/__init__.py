"""Benchmarks behind the figures in docs/. `python -m benchmarks` measures speed; the modules measure accuracy."""
