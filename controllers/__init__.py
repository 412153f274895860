"""Observation to command: the pilot file, the code that runs it, and the learners."""
