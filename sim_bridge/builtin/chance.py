"""Random numbers that depend only on the seed and the episode, not on how many cars share the batch."""

import zlib

import numpy as np

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _scramble(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's output function (Steele, Lea and Flood, 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


class Chance:
    def __init__(self, seed: str, episodes: np.ndarray) -> None:
        self._keys = _scramble(episodes.astype(np.uint64) * _GOLDEN + np.uint64(zlib.crc32(seed.encode())))

    def __len__(self) -> int:
        return len(self._keys)

    def uniform(self, topic: str, count: int) -> np.ndarray:
        """Numbers in [0, 1), [episodes, count]. Each topic has its own, so a new one changes no other."""
        counters = (np.arange(count, dtype=np.uint64) + np.uint64(zlib.crc32(topic.encode()))) * _GOLDEN
        return (_scramble(self._keys[:, None] + counters) >> np.uint64(11)) * 2.0**-53

    def signed(self, topic: str, count: int) -> np.ndarray:
        return 2 * self.uniform(topic, count) - 1

    def peaked(self, topic: str, count: int) -> np.ndarray:
        """From -1 to 1, and likeliest near 0."""
        return self.signed(topic, 2 * count).reshape(-1, count, 2).mean(axis=2)
