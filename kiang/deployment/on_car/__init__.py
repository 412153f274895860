"""The installer, which runs on the Python of a stock Raspberry Pi OS. It uses the standard library alone."""
