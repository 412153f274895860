"""Runs the commands that a guide in docs/guides/ prints, so that the guide cannot drift from the product.

    with Guide("data", tmp_path, {"pi@car.local": scratch_pi}) as guide:
        report = guide.run("kiang tub check")
        guide.run("kiang train clone", "--steps", 50)

Each call takes the guide's next command, and names how that begins. Leaving the block with a command left is a failure.
"""

import json
import re
import shlex
import subprocess
import sys
from contextlib import chdir, contextmanager
from pathlib import Path

from click.testing import CliRunner

from kiang import cli

GUIDES = Path(__file__).parents[1] / "docs" / "guides"
SIZE_OPTIONS = {"--steps", "--minutes", "--seconds", "--episodes", "--laps", "--effort", "--set"}
STAND_IN_OPTIONS = {"--listen", "--port", "--sim-set"}


def commands_in(text):
    """The words of each command in the ```sh blocks, without comments."""
    blocks = re.findall(r"^ *```sh\n(.*?)^ *```", text, re.DOTALL | re.MULTILINE)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


class Guide:
    """Commands run in `folder`. `stand_ins` maps an address, as the guide writes it, to the test's own."""

    def __init__(self, name, folder, stand_ins=None):
        self.folder, self.stand_ins = Path(folder), dict(stand_ins or {})
        self.output = ""  # all that the last finished command said
        self._left = commands_in((GUIDES / f"{name}.md").read_text(encoding="utf-8"))
        assert self._left, f"{name}.md has no commands"

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        assert failure or not self._left, f"never run: {[shlex.join(words) for words in self._left]}"

    def take(self, beginning, *added):
        """The next command's words, for a test that has its own way to start it."""
        assert self._left, f"the guide ends before `{beginning}`"
        words, expected, added = self._left.pop(0), shlex.split(beginning), list(map(str, added))
        assert words[: len(expected)] == expected, f"the guide's next command is `{shlex.join(words)}`"
        options = {word.partition("=")[0] for word in added if word.startswith("--")}
        assert options <= SIZE_OPTIONS | STAND_IN_OPTIONS | {"--json"}, (
            "a user would need this too: put it in the guide"
        )
        return [str(self.stand_ins.get(word, word)) for word in words] + added

    def run(self, beginning, *added, status=0, typed=None):
        """Run a `kiang` command in this process, which saves its imports. Gives the result of `--json`, or the text."""
        program, *arguments = self.take(beginning, *added)
        assert program == "kiang", "start() runs other programs"
        with chdir(self.folder):
            result = CliRunner().invoke(cli.main, arguments, input=typed, catch_exceptions=False)
        self.output = result.output
        assert result.exit_code == status, self.output
        return json.loads(result.stdout.splitlines()[-1]) if "--json" in arguments else self.output

    @contextmanager
    def start(self, beginning, *added, **popen):
        """Run the command as a process for the length of the block. It has `said()`, its output so far."""
        program, *arguments = self.take(beginning, *added)
        command = [sys.executable, "-P", "-m", "kiang"] if program == "kiang" else [program]
        log = self.folder / f".command-{len(self._left)}.log"
        popen = {"stdin": subprocess.DEVNULL, "cwd": self.folder} | popen
        with log.open("w") as file, subprocess.Popen(command + arguments, stdout=file, stderr=file, **popen) as process:
            process.said = log.read_text
            try:
                yield process
            finally:
                process.kill()
        self.output = log.read_text()
        assert "Traceback" not in self.output, self.output
