"""The `kiang` command, as a user types it."""

import subprocess
import sys

from click.testing import CliRunner

from kiang.cli import main


def run_here(*arguments, **options):
    """In this process, which saves its imports. A traceback is raised, not kept in the result."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def run_process(*arguments, check=True, cwd=None):
    """As a process of its own, with no terminal."""
    command = [sys.executable, "-m", "kiang", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert not (check and done.returncode), done.stderr
    return done
