"""Recorded drives: reading tubs, Udacity logs and image folders, writing tubs, and replaying them."""
