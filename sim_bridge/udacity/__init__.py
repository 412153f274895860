"""Udacity's simulators as a world."""
