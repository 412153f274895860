"""Where trials run: on this computer's cores, or on a Ray cluster."""

import logging
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Protocol

from tqdm import tqdm

from kiang.tuning.trial import Outcome, Task, run_trial
from vehicle.driving_config import split_address
from vehicle.errors import KiangError

_MOST_LOCAL = 8  # by default, as a learner takes about 1 GB
_CONNECT_SECONDS = 5.0


class Workers(Protocol):
    @property
    def room(self) -> int:
        """How many trials may run at once, now."""

    def submit(self, task: Task) -> Future[Outcome]: ...

    def outcome(self, done: Future[Outcome]) -> Outcome: ...

    def close(self) -> None:
        """Ends any trials that are still running."""


class LocalCores:
    def __init__(self, most: int | None) -> None:
        self.room = most or min(os.cpu_count() or 1, _MOST_LOCAL)
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._others = set(multiprocessing.active_children())
        self._pool = self._new_pool()

    def submit(self, task: Task) -> Future[Outcome]:
        try:
            return self._pool.submit(run_trial, task)
        except BrokenProcessPool:
            self._pool = self._new_pool()
            return self._pool.submit(run_trial, task)

    def outcome(self, done: Future[Outcome]) -> Outcome:
        try:
            return done.result()
        except BrokenProcessPool:
            return Outcome("lost", reason="a worker died")

    def close(self) -> None:
        for worker in set(multiprocessing.active_children()) - self._others:
            worker.kill()
        self._pool.shutdown(cancel_futures=True)
        self._scratch.cleanup()

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(self.room, multiprocessing.get_context("spawn"), _begin_work, (self._scratch.name,))


def _begin_work(scratch: str) -> None:
    """Ctrl-C is the search's to handle, and a worker never outlives it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir = scratch
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed worker would leave behind
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


class RayCluster:
    """One that is already running, with a node on this computer. Nodes may come and go."""

    def __init__(self, address: str, most: int | None) -> None:
        import ray

        try:
            socket.create_connection(split_address(address), _CONNECT_SECONDS).close()  # Ray would keep trying
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise KiangError(
                f"cannot join a Ray cluster at {address} ({error}); "
                "run this on one of its nodes, with the HOST:PORT that `ray start --head` printed"
            ) from error
        self._ray, self._most = ray, most
        self._remote = ray.remote(num_cpus=1, max_retries=0)(run_trial)

    @property
    def room(self) -> int:
        return self._most or max(int(self._ray.cluster_resources().get("CPU", 0)), 1)

    def submit(self, task: Task) -> Future[Outcome]:
        return self._remote.remote(task).future()

    def outcome(self, done: Future[Outcome]) -> Outcome:
        errors = self._ray.exceptions
        try:
            return done.result()
        except errors.RayTaskError as error:
            cause = str(error).strip().splitlines()[-1]
            raise KiangError(f"a node could not run a trial ({cause}); install this same Kiang on each") from error
        except errors.RayError as error:
            return Outcome("lost", reason=f"a worker died ({type(error).__name__})")

    def close(self) -> None:
        self._ray.shutdown()
