"""The CURVE keys of `link://`. A car and a laptop each keep one file: their own secret, and whom they trust."""

import codecs
from pathlib import Path
from typing import Annotated, Literal, Self

import click
import zmq
from pydantic import Field, ValidationError

from vehicle.errors import KiangError
from vehicle.files import write_file
from vehicle.settings import Settings

KEY_FILE = "link-keys.json"
"""On the car it lies beside car.toml."""

Key = Annotated[str, Field(pattern=r"^[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}$")]
"""In ZeroMQ's Z85, which a shell must be given in quotes."""


class Keys(Settings):
    version: Literal[1] = 1
    secret: Key = Field(repr=False)
    trusted: tuple[Key, ...] = ()

    @property
    def public(self) -> str:
        return zmq.curve_public(self.secret.encode()).decode()

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes().removeprefix(codecs.BOM_UTF8))
        except ValidationError:  # its details would quote the secret
            raise KiangError(f"{path} is damaged, or from a newer Kiang; delete it, and deploy or pair again") from None

    def save(self, path: Path) -> None:
        write_file(path, self.model_dump_json(indent=2), 0o600)


def laptop_keys() -> Path:
    return Path(click.get_app_dir("kiang"), KEY_FILE)


def own_keys(path: Path) -> Keys:
    """Those in `path`, which is made if it is not there."""
    if not path.exists():
        Keys(secret=zmq.curve_keypair()[1].decode()).save(path)
    return Keys.load(path)


def trust(path: Path, public_key: str) -> str:
    """Add the other side's key to the file at `path`. Returns this side's public key."""
    keys = own_keys(path)
    if public_key not in keys.trusted:
        Keys.parse(keys.model_dump() | {"trusted": (*keys.trusted, public_key)}, "the link's key").save(path)
    return keys.public


def pair(home: Path) -> Path:
    """Make this laptop and the car whose car.toml is in the folder `home` trust each other. Returns the car's file."""
    trust(laptop_keys(), trust(home / KEY_FILE, own_keys(laptop_keys()).public))
    return home / KEY_FILE
