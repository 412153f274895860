"""The secrets that let an operator in. They are made once, so that a link or a saved Wi-Fi password lasts."""

import json
import secrets
import string
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from vehicle.errors import KiangError

ACCESS_FILE = "access.json"
"""Beside car.toml."""


class Access(NamedTuple):
    phone_key: str
    hotspot: str
    password: str
    version: int = 1

    @classmethod
    def new(cls) -> Self:
        letters = ("".join(secrets.choice(string.ascii_lowercase) for _ in range(4)) for _ in range(4))
        return cls(secrets.token_urlsafe(12), f"kiang-{secrets.token_hex(2)}", "-".join(letters))

    @classmethod
    def parse(cls, text: str) -> Self:
        with suppress(ValueError, TypeError):
            if (access := cls(**json.loads(text))).version == cls._field_defaults["version"]:
                return access
        raise KiangError(f"the car's {ACCESS_FILE} is damaged, or from a newer Kiang; delete it, and deploy again")

    @classmethod
    def load(cls, home: Path) -> Self:
        return cls.parse((home / ACCESS_FILE).read_text(encoding="utf-8"))

    def text(self) -> str:
        return json.dumps(self._asdict(), indent=2)
