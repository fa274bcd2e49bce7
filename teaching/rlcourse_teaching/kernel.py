"""Runs a Jupyter kernel in a sandbox, under limits of time, memory and output."""

import os
import queue
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from rlcourse_teaching import sandbox

MOST_OUTPUT, KEPT_OUTPUT = 20 * 10**6, 2_000  # characters in one cell
START_SECONDS = 120
STARTUP = f"--IPKernelApp.exec_files={Path(__file__).with_name('kernel_startup.py')}"
OPTIONS = [STARTUP, "--HistoryManager.enabled=False"]  # which spares each kernel a database


class Limits(NamedTuple):
    seconds: float = 30.0  # for each cell
    gigabytes: float = 2.0  # of memory, and also of files
    isolated: bool = True

    def isolated_if_possible(self) -> "Limits":
        """Return the same limits, but without the sandbox if it does not work on this machine."""
        return self._replace(isolated=not sandbox.fault())


class Outcome(NamedTuple):
    printed: str = ""
    error: str = ""  # the exception's type
    message: str = ""


class Halted(Exception):
    """The kernel died, or was killed for exceeding a limit. The message says which."""


class _IsolatedManager(KernelManager):
    def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
        command, folder = super().format_kernel_cmd(extra_arguments), Path(self.connection_file)
        return sandbox.isolated(command, folder.parent, sandbox.readable_paths())


class Kernel:
    """A kernel that starts in an empty folder when it is first used, and again after `close`."""

    def __init__(self, limits: Limits, cancelled: threading.Event) -> None:
        self.limits, self.cancelled = limits, cancelled
        self.manager: Any = None

    def _start(self) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="rlc-", ignore_cleanup_errors=True)
        root = Path(self.folder.name).resolve()
        self.family: set[psutil.Process] = set()
        self.client: Any = None
        # With no folders to search, "python3" is this Python. Unix sockets avoid a race for ports.
        self.manager = (_IsolatedManager if self.limits.isolated else KernelManager)(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=str(root / "kernel.json"),
            **({} if os.name == "nt" else {"transport": "ipc", "ip": str(root / "k")}),
        )
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.manager.start_kernel(
            cwd=root / "work", env=sandbox.prepare(root), extra_arguments=OPTIONS, **silent
        )
        self.process = psutil.Process(self.manager.provisioner.pid)
        self.client = self.manager.blocking_client()
        self.client.start_channels(hb=False)
        self.client.wait_for_ready(START_SECONDS)

    def run(self, code: str, seconds: float | None = None) -> Outcome:
        """Run the code. If this raises Halted, the kernel's variables are lost."""
        if self.manager is None:
            self._start()
        try:
            return self._run(code, seconds or self.limits.seconds)
        except Halted:
            self.close()
            raise

    def _run(self, code: str, seconds: float) -> Outcome:
        options = {"store_history": False, "allow_stdin": False, "stop_on_error": False}
        request, outcome, size = self.client.execute(code, **options), Outcome(), 0
        started = looked = time.monotonic()
        while True:
            with suppress(queue.Empty):
                message = self.client.get_iopub_msg(timeout=0.05)
                content = message["content"]
                if (size := size + len(str(content))) > MOST_OUTPUT:
                    raise Halted(f"printed more than {MOST_OUTPUT // 10**6} MB")
                if message["parent_header"].get("msg_id") == request:
                    if content.get("execution_state") == "idle":
                        return self._with_reply(outcome, request)
                    printed = outcome.printed + content.get("text", "")[:KEPT_OUTPUT]
                    outcome = Outcome(printed[:KEPT_OUTPUT])
            if time.monotonic() > looked + 0.05:
                looked = time.monotonic()
                self._enforce_limits()
                if looked > started + seconds:
                    raise Halted(f"ran for more than {seconds:g} s")

    def _with_reply(self, outcome: Outcome, request: str) -> Outcome:
        """Add the error, if there was one, from the kernel's reply to the request."""
        try:
            reply = self.client.get_shell_msg(timeout=10)
            while reply["parent_header"]["msg_id"] != request:
                reply = self.client.get_shell_msg(timeout=10)
        except queue.Empty:
            raise Halted("killed the kernel") from None
        content = reply["content"]
        if any(payload["source"] == "ask_exit" for payload in content.get("payload", [])):
            raise Halted("killed the kernel")
        if content["status"] == "ok":
            return outcome
        message = content.get("evalue", "")[:KEPT_OUTPUT].encode(errors="replace").decode()
        return Outcome(outcome.printed, content.get("ename", "Error"), message)

    def _enforce_limits(self) -> None:
        if self.cancelled.is_set():
            raise KeyboardInterrupt
        if self.manager.provisioner.process.poll() is not None:
            raise Halted("killed the kernel")
        used = 0
        with suppress(psutil.Error):
            self.family |= {self.process, *self.process.children(recursive=True)}
        for process in self.family:
            with suppress(psutil.Error):
                used += process.memory_info().rss
        if used > self.limits.gigabytes * 1e9:
            raise Halted(f"used more than {self.limits.gigabytes:g} GB of memory")
        written = 0
        with suppress(OSError):
            written = sum(path.lstat().st_size for path in Path(self.folder.name).rglob("*"))
        if written > self.limits.gigabytes * 1e9:
            raise Halted(f"wrote more than {self.limits.gigabytes:g} GB of files")

    def close(self) -> None:
        """Kill the kernel and its children. A student's bare `except` would catch an interrupt."""
        manager, self.manager = self.manager, None
        if manager is None:
            return
        with suppress(psutil.Error, AttributeError):
            self.family |= set(self.process.children(recursive=True))
        for process in self.family:
            with suppress(psutil.Error):
                process.kill()
        if self.client:
            self.client.stop_channels()
        if manager.has_kernel:
            manager.shutdown_kernel(now=True)
        self.folder.cleanup()
