"""Simulated and remote worlds, their tracks and rewards, and Gymnasium environments."""
