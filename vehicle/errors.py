"""Failures that a user can act on."""


class KiangError(Exception):
    """Shown to the user as one message, without a traceback. It names the cause and, where there is one, the fix."""


class WorldEnded(Exception):
    """The world has no more frames and nothing went wrong, as at the end of a replay."""


def missing_extra(needer: str, extra: str) -> KiangError:
    return KiangError(
        f'{needer} needs the [{extra}] extra: install Kiang again with it, as in pip install ".[{extra}]"'
    )
