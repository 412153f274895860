"""Measuring a car and tuning controllers for it."""
