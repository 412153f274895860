"""The first-person camera: how each episode looks, and the passes that draw it."""
