"""The physical car's sources of frames: the Pi camera, a USB camera, or a recording."""
