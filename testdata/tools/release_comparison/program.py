"""Runs one of the two executables in a fixed environment."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .outcome import Outcome, read_text

TESTDATA = Path(__file__).resolve().parents[2]
# Usage messages show the name that a program was started by, so both executables get the same one.
NAME = "dwarf-parser-check"
NO_TOOLS = {"PATH": "", "DPC_TOOLCHAIN": "local"}
TIMEOUT_SECONDS = 600

Arguments = Sequence[str | Path]


def module(name: str) -> Path:
    return TESTDATA / "modules" / name


def reference(name: str) -> Path:
    return TESTDATA / "references" / name


def docker_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name in ("PATH", "HOME") or name.startswith("DOCKER_")}
    return kept | {"DPC_TOOLCHAIN": "container", "DPC_TOOLCHAIN_IMAGE": "dpc-toolchain"}


@dataclass(frozen=True)
class Program:
    executable: Path

    def run(self, arguments: Arguments, environment: dict[str, str] = NO_TOOLS, stdin: Path | None = None) -> Outcome:
        with tempfile.TemporaryFile() as stdout, open(stdin or os.devnull, "rb") as source:
            try:
                finished = subprocess.run(
                    [NAME, *arguments],
                    executable=self.executable,
                    env=environment,
                    cwd=TESTDATA,
                    stdin=source,
                    stdout=stdout,
                    stderr=subprocess.PIPE,
                    timeout=TIMEOUT_SECONDS,
                    check=False,
                )
            except subprocess.TimeoutExpired:
                return {"failure": f"still running after {TIMEOUT_SECONDS} s"}
            stdout.seek(0)
            return {
                "status": str(finished.returncode),
                "stdout": read_text(stdout),
                "stderr": finished.stderr.decode(errors="surrogateescape"),
            }

    def output(self, arguments: Arguments) -> str:
        """The whole standard output, for choosing cases. It is empty if the run fails."""
        finished = subprocess.run(
            [NAME, *arguments], executable=self.executable, env=NO_TOOLS, cwd=TESTDATA, capture_output=True, check=False
        )
        return finished.stdout.decode() if finished.returncode == 0 else ""
