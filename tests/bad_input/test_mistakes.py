"""A careless user gets one message that names the cause, and loses nothing."""

import shlex
import shutil

import click
import pytest

from kiang.cli import main
from kiang.pilots import pilot_path
from tests.command import run_here
from tests.tubs import snapshot, write_tub
from vehicle.config import load_config

MISSPELT = {
    "evl": "'eval'",
    "tub chek": "'check'",
    "eval pid --episods 3": "'--episodes'",
    "train sac --observe ray": "did you mean rays?",
    "eval pretraned": "did you mean pretrained?",
    "eval randon": "did you mean random?",
    "eval mine": "did you mean mine.pilot?",
    "eval mine.pilt": "did you mean mine.pilot?",
    "eval pid --world smi:oval": "did you mean sim:oval?",
    "eval pid --world oval": "did you mean sim:oval?",
    "eval pid --world tracks/yard.csv": "did you mean sim:tracks/yard.csv?",
    "eval pid --world replay": "did you mean replay:REC?",
    "line yadr": "did you mean yard?",
    "line tracks/yrad.csv": "did you mean tracks/yard.csv?",
    "line oval --config blue.tml": "did you mean blue.toml?",
    "tub check drvie": "did you mean drive?",
    "calibrate pid --set lane=camra": "did you mean camera?",
    "train sac --out new.pilot --set sca.gamma=0.9": "did you mean sac?",
    "train sac --out new.pilot --set hidden=8": "did you mean policy.hidden?",
    "train encoder --out new.encoder --world smi": "did you mean sim?",
    "tune sac --observe rays --search sac.gama=0.9:0.99": "did you mean gamma?",
    "tune clone --data drvie": "did you mean drive?",
}
WRONG = {
    "eval tracks": "which is a folder",
    "eval blue.toml": "not a Kiang pilot file",
    "eval ~draft.pilot": "no pilot file at ~draft.pilot",
    "eval pid --world replay:~draft": "~draft does not exist",
    "tub check ''": "the name is empty",
    "tub check caf\udce9": "is not UTF-8",
    "init --from-donkey tracks/yard.csv --out new.toml": "holds no Donkeycar settings",
    "init --from-donkey blue.toml --out new.toml": "holds no Donkeycar settings",
    "init --out blue.toml/new.toml": "blue.toml is a file and not a folder",
    "tub repair drive --out blue.toml/new": "blue.toml/new: Not a directory",
    "pull '' --out blue.toml": "is a file; name a folder",
    "line yard --csv tracks/yard.csv": "would be lost",
    "train sac --out blue.toml": "would be lost",
    "train encoder --out mine.pilot": "would be lost",
    "train clone --data drive --out new.h5": "use --out new.pilot",
    "train sac --out tracks": "is a folder",
    f"train sac --out {'x' * 250}": "name too long",
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    write_tub(folder / "drive", 3)
    shutil.copy(pilot_path("rays"), folder / "mine.pilot")
    (folder / "blue.toml").write_text("[steering]\nleft = 450\n")
    (folder / "tracks").mkdir()
    (folder / "tracks/yard.csv").write_text("x,y\n0,0\n6,0\n8,3\n3,5\n-1,3\n")
    return folder


@pytest.mark.parametrize(("line", "cause"), (MISSPELT | WRONG).items(), ids=lambda text: ascii(text)[1:-1][:40])
def test_a_mistake_is_named_and_changes_nothing(home, monkeypatch, line, cause):
    monkeypatch.chdir(home)
    before = snapshot(home)
    result = run_here(*shlex.split(line))
    assert result.exit_code and result.stderr.count("Error:") == 1 and cause in result.stderr
    assert snapshot(home).items() >= before.items()


def parameters(command):
    context = click.Context(command)
    yield from ((context, parameter) for parameter in command.params)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from parameters(command.get_command(context, name))


def test_no_option_with_a_range_takes_nan_or_infinity():
    ranged = [pair for pair in parameters(main) if isinstance(pair[1].type, click.FloatRange)]
    assert ranged
    for context, option in ranged:
        for text in ("nan", "inf", "-inf"):
            with pytest.raises(click.BadParameter):
                option.process_value(context, text)


def test_every_choice_names_the_nearest():
    choices = [option.type for _, option in parameters(main) if isinstance(option.type, click.Choice)]
    assert choices
    for choice in choices:
        word = choice.choices[0]
        with pytest.raises(click.BadParameter, match=f"did you mean {word}"):
            choice.convert(word + word[-1], None, None)


def test_a_path_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert run_here("init", "--out=~/my car/é.toml").exit_code == 0
    assert [path.name for path in tmp_path.iterdir()] == ["my car"]


def test_forcing_init_twice_keeps_the_calibration(tmp_path):
    (path := tmp_path / "car.toml").write_text("[steering]\nleft = 450\n")
    for _ in range(2):
        assert run_here("init", "--out", path, "--force").exit_code == 0
    assert load_config(tmp_path / "car.toml.old").steering.left == 450
