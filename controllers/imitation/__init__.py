"""Learning to drive from recordings of a person."""
