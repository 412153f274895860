"""The small process that owns the drive train, and the loop's handle on it. Only `client` may import anything large."""
