"""The built-in simulator: many cars per call, in Numba."""
