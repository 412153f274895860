"""Training as the commands and the demo do it: opens worlds and recordings, and hands them to the trainers."""
