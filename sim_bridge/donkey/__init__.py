"""The Donkey simulator's protocol: a world that drives it, and a server that speaks it."""
