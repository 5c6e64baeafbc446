"""Starts a command in one situation, and prints all that its parent can tell. Usage: starter.py SITUATION COMMAND..."""

import os
import pty
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

READY = Path("ready")


def wait_until_ready() -> None:
    deadline = time.monotonic() + 120
    while not READY.exists():
        assert time.monotonic() < deadline, "the command never got ready"
        time.sleep(0.01)


def ignore_signals() -> None:
    for number in (signal.SIGPIPE, signal.SIGCHLD, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)


def block_signals() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, signal.SIGTERM, signal.SIGUSR1})


def close_streams() -> None:
    os.close(0)
    os.close(1)


def open_another() -> None:
    os.dup2(2, 9)


SET_UPS: dict[str, Callable[[], None]] = {
    "ignored": ignore_signals,
    "blocked": block_signals,
    "closed": close_streams,
    "another": open_another,
}


def in_terminal(key: bytes, command: list[str]) -> None:
    """Presses a key once the command is ready."""
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp(command[0], command)
    wait_until_ready()
    os.write(terminal, key)
    try:
        while os.read(terminal, 4096):
            pass
    except OSError:
        pass
    print("ended", os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def start(situation: str, command: list[str]) -> None:
    """SITUATION is the name of a set-up, or `process:SIGNAL` or `group:SIGNAL` for a signal to send."""

    def set_up() -> None:
        os.setpgid(0, 0)
        SET_UPS.get(situation, lambda: None)()

    child = subprocess.Popen(command, preexec_fn=set_up, close_fds=False, stderr=subprocess.DEVNULL)  # noqa: PLW1509
    whom, _, name = situation.partition(":")
    if name:
        wait_until_ready()
        (os.killpg if whom == "group" else os.kill)(child.pid, signal.Signals[name])
    while os.WIFSTOPPED(status := os.waitpid(child.pid, os.WUNTRACED)[1]):
        print("stopped", os.WSTOPSIG(status), flush=True)
        os.killpg(child.pid, signal.SIGCONT)
    child.returncode = os.waitstatus_to_exitcode(status)
    print("ended", child.returncode)


READY.unlink(missing_ok=True)
if sys.argv[1] == "ctrl-c":
    in_terminal(b"\x03", sys.argv[2:])
else:
    start(sys.argv[1], sys.argv[2:])
