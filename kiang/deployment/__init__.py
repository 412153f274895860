"""Putting Kiang on a car, and keeping it running there."""
