"""The `kiang` command: finds its subcommands, and turns a failure into one message."""

import importlib
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from kiang import __version__, commands
from kiang.registry import WORLDS, shipped_pilots
from kiang.signals import KILLING_SIGNALS, ended_by_signals
from kiang.signs_of_life import signs_of_life
from vehicle.errors import KiangError, missing_extra
from vehicle.files import final_name

_EXTRA_OF_MODULE = {
    **dict.fromkeys(["torch", "numba", "gymnasium", "onnx", "onnxscript", "tensorboard", "matplotlib"], "train"),
    **dict.fromkeys(["adafruit_pca9685", "board", "busio"], "pi"),
    "optuna": "train",
    "ray": "cluster",
    "donkeycar": "donkeycar",
    "ai_edge_litert": "tflite",
}


@contextmanager
def naming_extras() -> Iterator[None]:
    """A library that is not installed becomes a message with the extra that brings it."""
    try:
        yield
    except ModuleNotFoundError as error:
        extra = _EXTRA_OF_MODULE.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        raise missing_extra("this", extra) from error


class _Commands(click.Group):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        with signs_of_life():
            return self.main(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        for argument in map(str, args):  # printing such a name fails, and OpenCV crashes on it
            if argument.encode(errors="replace").decode() != argument:
                raise click.UsageError(f"{click.format_filename(argument)} is not UTF-8; if it is a file, rename it")
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:  # click knows only of commands that are loaded
            raise click.NoSuchCommand(error.command_name, possibilities=self.list_commands(ctx), ctx=ctx) from None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with ended_by_signals(KILLING_SIGNALS), naming_extras():
                return super().invoke(ctx)
        except KiangError as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException(f"this needs more memory than there is; ask for less. {error}") from error
        except BrokenPipeError:
            raise
        except OSError as error:
            message = f"{final_name(str(error.filename))}: {error.strerror}" if error.filename else str(error)
            raise click.ClickException(message) from error


@click.group(
    "kiang",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    epilog=f"Worlds (W): {', '.join(WORLDS)}\n\nBuilt-in pilots (P): {', '.join(shipped_pilots())}",
)
@click.version_option(__version__)
def main() -> None:
    """Drive, record, train and race a Raspberry Pi RC car."""
