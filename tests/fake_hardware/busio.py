"""An I2C bus with one PCA9685 on it, modelled register by register, for the real Adafruit driver to talk to."""

import errno

import fake_state as fake


class SPI:
    """The driver's type annotations name it."""


class I2C:
    def __init__(self, scl, sda, frequency=100_000):
        self._state = fake.current()
        self._memory = self._state.memory
        if self._memory[fake.BUS_OFF]:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", "/dev/i2c-1")

    def try_lock(self):
        return True

    def unlock(self):
        pass

    def scan(self):
        return [] if self._memory[fake.BUS_FAILING] else [self._memory[fake.ADDRESS], 0x70]

    def writeto(self, address, buffer, *, start=0, end=None):
        self._acknowledge(address)
        data = bytes(buffer[start:end])
        if len(data) < 2:
            return
        if self._memory[fake.FAILING_WRITES]:
            self._memory[fake.FAILING_WRITES] -= 1
            raise OSError(errno.EREMOTEIO, "Remote I/O error")
        first, values = data[0], data[1:]
        if not self._memory[fake.MODE1] & fake.AUTO_INCREMENT:
            values = values[-1:]
        if first == fake.MODE1:
            self._memory[first] = values[0] & ~fake.RESTART
        elif first != fake.PRESCALE or self._memory[fake.MODE1] & fake.SLEEP:
            self._memory[first : first + len(values)] = values
        if (channel := (first - fake.FIRST_CHANNEL) // 4) in range(16):
            self._state.log_write(channel)

    def readfrom_into(self, address, buffer, *, start=0, end=None):
        self._acknowledge(address)

    def writeto_then_readfrom(self, address, out, into, *, out_start=0, out_end=None, in_start=0, in_end=None):
        self._acknowledge(address)
        first, step = out[out_start], bool(self._memory[fake.MODE1] & fake.AUTO_INCREMENT)
        for offset, index in enumerate(range(len(into))[in_start:in_end]):
            into[index] = self._memory[first + offset * step]

    def _acknowledge(self, address):
        if address not in self.scan():
            raise OSError(errno.EREMOTEIO, "Remote I/O error")
