"""The `bench` command as a real process."""

import subprocess
import sys
import time

BENCH = [sys.executable, "-m", "dialmark"]


def start(*arguments, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*BENCH, *map(str, arguments)], text=True, **pipes | options)


def bench(*arguments, **options):
    process = start(*arguments, **options)
    out, err = process.communicate(timeout=300)
    assert "Traceback" not in err, err
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
