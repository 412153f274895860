"""What a command shows while it is busy."""

import io
import re
import sys
import time
from contextlib import redirect_stderr, redirect_stdout

import pytest

from kiang.signs_of_life import signs_of_life
from vehicle.activity import doing, under_way
from vehicle.progress import progress_bar

SILENCE = 0.02


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def screen(self):
        lines = []
        for line in self.getvalue().split("\n"):
            shown = ""
            for piece in line.split("\r"):
                shown = piece + shown[len(piece) :]
            lines.append(shown.rstrip())
        return lines


def wait_for(stream, text, times=1):
    for _ in range(6000):
        if stream.getvalue().count(text) >= times:
            return
        time.sleep(0.01)
    pytest.fail(f"{text!r} never appeared in {stream.getvalue()!r}")


def test_on_a_terminal_the_innermost_note_shows_and_then_leaves_no_trace():
    with redirect_stdout(terminal := Terminal()), redirect_stderr(terminal), signs_of_life(SILENCE), doing("Training"):
        with doing("Compiling something long"):
            wait_for(terminal, "Compiling something long [0:")
        wait_for(terminal, "Training [0:", terminal.getvalue().count("Training") + 1)
        with doing(None):
            print("Done")
            assert terminal.screen() == ["Done", ""]
    assert not under_way


def test_a_log_gets_whole_lines_from_notes_and_stalled_bars_and_the_result_stays_apart():
    with redirect_stdout(result := io.StringIO()), redirect_stderr(log := io.StringIO()), signs_of_life(SILENCE):
        with doing("Loading"):
            wait_for(log, "Loading", 2)
        with progress_bar("Reading", 4) as bar:
            bar.update()
            wait_for(log, "1/4", 2)
        print("{}")
    assert result.getvalue() == "{}\n"
    assert re.fullmatch(r"((Loading \[[\d:]+\]|Reading: +\d+%\|[^\r\n]*)\n)+", log.getvalue())


def test_a_stalled_bar_on_a_terminal_ends_its_line():
    with redirect_stderr(terminal := Terminal()), signs_of_life(SILENCE):
        with progress_bar("Reading", 4):
            wait_for(terminal, "0/4")
        print("Done", file=sys.stderr)
    assert terminal.screen()[1:] == ["Done", ""]


def test_a_prompt_or_a_child_process_is_left_alone():
    with redirect_stderr(terminal := Terminal()), signs_of_life(SILENCE):
        print("Ready? ", end="", file=sys.stderr)
        time.sleep(5 * SILENCE)
        with doing(None):
            time.sleep(5 * SILENCE)
    assert terminal.getvalue() == "Ready? "
