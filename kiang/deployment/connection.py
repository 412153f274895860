"""The laptop's end of the ssh connection. The remote command never varies, so no name or path meets a shell."""

import errno
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from kiang.console import say
from kiang.deployment.on_car import wire
from kiang.deployment.packing import installer_zip
from vehicle.errors import KiangError

_DESTINATION = re.compile(r"(?:ssh://)?(?P<login>(?:\w[\w.@-]*@)?(?:\w[\w.-]*|\[[\w:%.]+\]))(?::(?P<port>\d{1,5}))?")
_PATIENCE = ("-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=5", "-o", "ServerAliveCountMax=6")
_PIPE_ERRORS = (errno.EPIPE, errno.EINVAL)  # the second is Windows'
# The installer comes first on standard input, and runs from a file with no name: looking at a car leaves no trace.
_LOADER = (
    "import sys, tempfile; "
    'sys.version_info >= (3, 11) or sys.exit("Kiang needs Raspberry Pi OS Bookworm or Trixie"); '
    "code = tempfile.TemporaryFile(); "
    "code.write(sys.stdin.buffer.read(int(sys.stdin.buffer.readline()))); "
    "code.flush(); "
    'sys.path.insert(0, "/proc/self/fd/" + str(code.fileno())); '
    "from kiang.deployment.on_car.agent import serve; "
    "serve(code.fileno())"
)


def ssh_command(destination: str) -> list[str]:
    if not (parts := _DESTINATION.fullmatch(destination)):
        raise KiangError(f"{destination!r} is no address for ssh; write USER@HOST, USER@HOST:PORT or a Host of yours")
    port = ["-p", parts["port"]] if parts["port"] else []
    login = re.sub(r"[\[\]]", "", parts["login"])
    return ["ssh", "-T", *_PATIENCE, *port, "--", login, f"/usr/bin/python3 -I -c '{_LOADER}'"]


class Connection:
    def __init__(self, requests: IO[bytes], answers: IO[bytes]) -> None:
        self.requests, self.answers = requests, answers

    def ask(self, action: str, **details: Any) -> Any:
        """Call a method of the car's `Agent`."""
        wire.send(self.requests, do=action, **details)
        return self.answer()

    def answer(self) -> Any:
        while "say" in (message := wire.receive(self.answers)):
            say(message["say"])
        if "error" in message:
            raise KiangError(message["error"])
        return message["answer"]


@contextmanager
def connect(destination: str) -> Iterator[Connection]:
    """ssh keeps the terminal, to ask about host keys and passwords and to give its own reasons."""
    command, greeted = ssh_command(destination), False
    if not shutil.which("ssh"):
        raise KiangError("there is no `ssh` on this computer; install the OpenSSH client")
    ssh = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert ssh.stdin and ssh.stdout
    try:
        installer = installer_zip()
        ssh.stdin.write(b"%d\n%b" % (len(installer), installer))
        ssh.stdin.flush()
        if not (greeted := wire.GREETING in ssh.stdout):
            raise EOFError
        yield Connection(ssh.stdin, ssh.stdout)
    except (EOFError, OSError) as error:
        if isinstance(error, OSError) and (error.filename or error.errno not in _PIPE_ERRORS):
            raise
        if greeted:
            raise KiangError(f"the connection to {destination} was lost, which harms nothing; try again") from error
        raise KiangError(f"{destination} could not be used, as ssh says above; try `ssh {destination}`") from error
    finally:
        with suppress(OSError):
            ssh.stdin.close()
        ssh.stdout.close()
        with suppress(subprocess.TimeoutExpired):
            ssh.wait(2)
        ssh.kill()
        ssh.wait()
