"""The loop and its vocabulary: worlds, observations, settings, safety rules and geometry."""
