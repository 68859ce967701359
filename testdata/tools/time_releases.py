#!/usr/bin/env python3
"""Times two builds of dwarf-parser-check on the same work, taking turns, and prints the ratio of their medians."""

import argparse
import itertools
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from release_comparison.program import NO_TOOLS, Program, module, reference
from release_comparison.service import Client, Transcript, serve

Subject = TypeVar("Subject")


def report(work: str, rounds: int, subjects: Sequence[Subject], measure: Callable[[Subject], float]) -> None:
    """`subjects` are the old one and the new one. Each goes first in every second round."""
    seconds: list[list[float]] = [[], []]
    for round_number in range(rounds):
        for side in (0, 1) if round_number % 2 else (1, 0):
            seconds[side].append(measure(subjects[side]))
    old, new = map(statistics.median, seconds)
    print(f"| {work} | {old * 1000:.3g} | {new * 1000:.3g} | {new / old:.2f} |", flush=True)


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def write_reference(program: Program, large: Path, path: Path) -> None:
    """A synthetic reference with a row for each instruction."""
    with path.open("w") as rows:
        for line in program.output(["-f", large, "--all-ips", "--format", "ndjson"]).splitlines():
            location = json.loads(line)
            for frame in location["frames"][:1]:
                print(location["kernel"], location["ip"], frame["file"], frame["line"], file=rows)


def time_command_line(programs: list[Program], large: Path, kernel: str, rows: Path) -> None:
    def run(work: str, rounds: int, *arguments: str | Path) -> None:
        def once(program: Program) -> None:
            quiet = subprocess.DEVNULL
            subprocess.run([program.executable, *arguments], env=NO_TOOLS, stdout=quiet, stderr=quiet, check=True)

        report(work, rounds, programs, lambda program: timed(lambda: once(program)))

    small = module("gemm-bmg.so")
    run("One lookup", 301, "-f", large, "-k", kernel, "--ip", "0x400")
    run("One lookup in a small library", 301, "-f", small, "-k", "Activate", "--ip", "0x9b0")
    run("All chains as NDJSON", 41, "-f", large, "--all-ips", "--format", "ndjson")
    run("All chains as CSV, compressed input", 41, "-f", module("large-bmg.zebin.zst"), "--all-ips", "--format", "csv")
    run("All chains as text", 11, "-f", large, "--all-ips")
    run("Quality", 41, "quality", "-f", large)
    run("Listing", 11, "listing", "-f", large, "--backend", "gimli")
    run("Relink", 21, "relink", "-f", large, "-o", "-")
    run("Compare a row for each instruction", 21, "-f", large, "-r", rows)
    run("Hot lines", 101, "hot", "-f", small, "-r", reference("activate-unitrace.csv"))


def seconds_per_request(url: str) -> float:
    printed = subprocess.run(["wrk", "-t1", "-c16", "-d1s", url], capture_output=True, text=True, check=True).stdout
    rate = re.search(r"Requests/sec:\s+([\d.]+)", printed)
    if rate is None or "Non-2xx" in printed:
        raise ValueError(printed)
    return 1 / float(rate[1])


def curl(server: Client, path: str, *flags: str) -> float:
    command = ["curl", "--fail", "--silent", "--output", "/dev/null", *flags, server.url + path]
    return timed(lambda: subprocess.run(command, check=True))


def time_servers(servers: list[Client], large: Path, kernel: str) -> None:
    numbers = itertools.count()
    upload = ("--data-binary", f"@{large}")
    small_upload = ("--data-binary", f"@{module('gemm-bmg.so')}")
    (module_id,) = {server.post("/v1/modules", large).id() for server in servers}
    stored = f"/v1/modules/{module_id}"

    def run(work: str, rounds: int, measure: Callable[[Client], float]) -> None:
        report(work, rounds, servers, measure)

    def job(server: Client) -> float:
        # New rules make it decode anew.
        request = json.dumps({"module": module_id, "excludes": [f"folder-{next(numbers)}"]})
        return curl(server, "/v1/jobs?wait=60", "--data", request)

    run(
        "Warm HTTP lookup",
        15,
        lambda server: seconds_per_request(f"{server.url}{stored}/resolve?kernel={kernel}&ip=0x400"),
    )
    run("All chains over HTTP", 11, lambda server: curl(server, f"{stored}/resolve?all_ips=true&format=ndjson"))
    run("Upload", 15, lambda server: curl(server, f"/v1/modules?project=p{next(numbers)}", *upload))
    run("Job", 21, job)
    run("Large build", 11, lambda server: curl(server, f"/v1/projects/large/builds?commit={next(numbers)}", *upload))
    run(
        "Small build",
        101,
        lambda server: curl(server, f"/v1/projects/small/builds?commit={next(numbers)}", *small_upload),
    )
    run("History page", 7, lambda server: seconds_per_request(f"{server.url}/v1/projects/small/history"))
    run("Project page", 7, lambda server: seconds_per_request(f"{server.url}/projects/small"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executables", type=Path, nargs=2, metavar="EXE", help="the old one, then the new one")
    programs = [Program(path.resolve()) for path in parser.parse_args().executables]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        large = Path(folder, "large.zebin")
        subprocess.run(["zstd", "--quiet", "--decompress", module("large-bmg.zebin.zst"), "-o", large], check=True)
        kernels = json.loads(programs[0].output(["kernels", "-f", large, "--format", "json"]))["kernels"]
        kernel = kernels[len(kernels) // 2]["name"]
        rows = Path(folder, "rows.txt")
        write_reference(programs[0], large, rows)

        print("| Work | Old, ms | New, ms | New over old |\n|---|--:|--:|--:|")
        time_command_line(programs, large, kernel, rows)
        time_servers([running.enter_context(serve(program, Transcript())) for program in programs], large, kernel)


if __name__ == "__main__":
    main()
