"""Pilots side by side: who takes part, how they did, and the tables, plots and films that show it."""
