"""Tracks for the built-in simulator: generated, named and read from files."""
