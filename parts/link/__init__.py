"""The car's end of `link://`, over which a laptop learns from its driving."""
