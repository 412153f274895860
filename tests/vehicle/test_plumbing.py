import subprocess
import sys
from pathlib import Path

import pytest

from kiang import KiangError
from srl.recipe import EncoderRecipe
from vehicle.files import replacing

ROOT = Path(__file__).parents[2]


def test_settings_can_be_overridden_by_name():
    recipe = EncoderRecipe().overridden(["shape.channels=4,8", "shape.view.crop_top = 0.4", "steps=7"])
    assert (recipe.shape.channels, recipe.shape.view.crop_top, recipe.steps) == ((4, 8), 0.4, 7)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("shape.latent_sise=3", "shape.latent_sise is not a setting, did you mean latent_size"),
        ("learning_rate=nan", "learning_rate = 'nan'"),
        ("shape.view.crop_top=0.95", "at least a tenth of the picture"),
        ("steps", "NAME=VALUE"),
    ],
)
def test_a_bad_setting_is_named(assignment, message):
    with pytest.raises(KiangError, match=message):
        EncoderRecipe().overridden([assignment])


def test_an_interrupted_write_keeps_the_earlier_file(tmp_path):
    target = tmp_path / "result.txt"
    target.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), replacing(target) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def python(code, cwd=ROOT):
    return subprocess.run([sys.executable, "-c", code], cwd=cwd, capture_output=True, text=True)


def test_help_imports_nothing_heavy():
    code = "import sys, kiang.cli; kiang.cli.main(['--help'], standalone_mode=False); print(*sys.modules)"
    assert not {"numpy", "pydantic", "cv2", "torch"} & set(python(code).stdout.splitlines()[-1].split())


def test_a_missing_extra_is_named_in_one_line(tmp_path):
    blocked = "import sys; sys.modules.update(dict.fromkeys(['torch', 'numba', 'onnx'])); import kiang.cli"
    result = python(f"{blocked}; kiang.cli.main(['train', 'encoder', '--out', 'e'])", tmp_path)
    assert result.returncode == 1 and "Traceback" not in result.stderr and "[train]" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("mine", ["parts/__init__.py", "vehicle.py"])
def test_a_users_own_module_that_hides_ours_is_named(tmp_path, mine):
    (tmp_path / mine).parent.mkdir(exist_ok=True)
    (tmp_path / mine).touch()
    assert f"{tmp_path / mine} hides Kiang's own" in python("import kiang", tmp_path).stderr
