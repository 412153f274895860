"""Installs Kiang's pinned environment in .venv, then runs something in it. It needs only Python 3.11 to 3.13.

python bootstrap.py demo           or any other `kiang` command, with its options
python bootstrap.py test           the tests; further arguments go to pytest
"""

import hashlib
import importlib.util
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(extra: str) -> None:
    """Does nothing if this extra was installed from the same requirements."""
    if not any(PYTHON.parent.glob("pip*")):
        if importlib.util.find_spec("ensurepip") is None:
            sys.exit("This Python cannot make environments. On Debian or Ubuntu: sudo apt install python3-venv")
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    minor = int(subprocess.check_output([PYTHON, "-c", "import sys; print(sys.version_info.minor)"]))
    pins = f"constraints/python3.{min(minor, 12)}.txt"  # 3.13 shares the pins of 3.12
    wanted = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", pins)))
    receipt = ENVIRONMENT / f"installed-{extra}-{wanted.hexdigest()[:16]}"
    if not receipt.exists():
        print(f"Installing Kiang with [{extra}] in {ENVIRONMENT}, which takes a few minutes", file=sys.stderr)
        command = [PYTHON, "-m", "pip", "install", "--quiet", "--constraint", pins, "--editable", f".[{extra}]"]
        if subprocess.call(command, cwd=ROOT, stdout=sys.stderr):
            sys.exit("The install failed; pip gives the reason above.")
        receipt.touch()


def main(arguments: list[str]) -> int:
    if not (3, 11) <= sys.version_info[:2] <= (3, 13):
        sys.exit(f"Kiang needs Python 3.11 to 3.13, and this is {sys.version.split()[0]}.")
    testing = arguments[:1] == ["test"]
    install("dev" if testing else "train")
    command = ["pytest", *arguments[1:]] if testing else ["kiang", *(arguments or ["--help"])]
    with subprocess.Popen([PYTHON, "-P", "-m", *command], cwd=ROOT if testing else None) as child:
        while True:
            try:
                return child.wait()
            except KeyboardInterrupt:
                continue  # the child has had the same Ctrl-C, and needs time to save


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
