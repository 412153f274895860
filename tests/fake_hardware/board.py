"""Blinka's view of a Pi's header."""

import busio

SCL, SDA = 3, 2


def I2C():
    return busio.I2C(SCL, SDA)
