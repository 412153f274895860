"""The laptop's end of `link://`: a car that drives itself, and is learned from over the network."""
