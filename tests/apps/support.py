"""Running programs, and waiting for what they do."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

FOLDER = Path(__file__).parent
PATIENCE = 30


@contextmanager
def running(command, cwd=FOLDER, **options):
    """Runs a program in a process group of its own, so that its children end with it."""
    with subprocess.Popen(command, cwd=cwd, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(probe):
    """Returns the first true value that `probe` gives."""
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value
