"""The learners, and the plumbing that they share."""
