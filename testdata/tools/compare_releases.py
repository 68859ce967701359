#!/usr/bin/env python3
"""Checks that two builds of dwarf-parser-check answer byte for byte alike.

Both get the same command lines and the same HTTP requests. Each case that differs is printed with a short diff, and the
exit status is then 1. Case names start with `cli`, `tools`, `service` or `openapi`.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from release_comparison import cli_cases, openapi, service_script
from release_comparison.outcome import Comparison, compare
from release_comparison.program import TESTDATA, Program

Filter = Callable[[str], bool]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, metavar="OLD_EXE")
    parser.add_argument("new", type=Path, metavar="NEW_EXE")
    parser.add_argument("--modules", type=Path, action="append", default=[], metavar="DIR", help="more modules")
    parser.add_argument("--with-tools", action="store_true", help="also run the backends in the dpc-toolchain image")
    parser.add_argument("--only", action="append", default=[], metavar="SUBSTRING", help="only cases so named")
    parser.add_argument("--skip", action="append", default=[], metavar="SUBSTRING", help="no cases so named")
    parser.add_argument("--verbose", action="store_true", help="also print each case that is alike, with its status")
    arguments = parser.parse_args()
    for executable in (arguments.old, arguments.new):
        if not (executable.is_file() and os.access(executable, os.X_OK)):
            parser.error(f"{executable} is not an executable file")
    for folder in arguments.modules:
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    return arguments


def compare_command_lines(old: Program, new: Program, cases: list[cli_cases.Case]) -> Iterator[Comparison]:
    def run_both(case: cli_cases.Case) -> Comparison:
        return compare(case.name, case.run(old), case.run(new))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(run_both, cases)


def compare_services(old: Program, new: Program, is_wanted: Filter) -> Iterator[Comparison]:
    """Later requests depend on earlier ones, so the whole script runs, and the filter chooses what is compared."""
    with ThreadPoolExecutor(2) as pool:
        old_outcomes, new_outcomes = pool.map(service_script.record, (old, new))
    for name in old_outcomes | new_outcomes:
        if is_wanted(name) or name == service_script.COMPLETION:
            yield compare(name, old_outcomes.get(name), new_outcomes.get(name))


def compare_all(arguments: argparse.Namespace, scratch: Path) -> Iterator[Comparison]:
    def is_skipped(name: str) -> bool:
        return any(part in name for part in arguments.skip)

    def is_wanted(name: str) -> bool:
        return not is_skipped(name) and (not arguments.only or any(part in name for part in arguments.only))

    old = Program(arguments.old.resolve())
    new = Program(arguments.new.resolve())
    folders = [TESTDATA / "modules", *arguments.modules]
    modules = [path.resolve() for folder in folders for path in sorted(folder.iterdir()) if path.is_file()]
    cases = list(cli_cases.without_tools(old, modules, scratch))
    if arguments.with_tools:
        cases += cli_cases.with_tools(old)
    yield from compare_command_lines(old, new, [case for case in cases if is_wanted(case.name)])
    if not is_skipped("service "):
        yield from compare_services(old, new, is_wanted)
    if is_wanted("openapi"):
        yield openapi.compare_documents(old, new)


def main() -> int:
    arguments = parse_arguments()
    compared = 0
    differing = 0
    with tempfile.TemporaryDirectory() as scratch:
        for comparison in compare_all(arguments, Path(scratch)):
            compared += comparison.name != service_script.COMPLETION
            for note in comparison.notes:
                print(f"note: {comparison.name}: {note}")
            if comparison.differences:
                differing += 1
                print(f"DIFFERS: {comparison.name}", *comparison.differences, sep="\n    ", flush=True)
            elif arguments.verbose:
                print(f"alike [{comparison.status}]: {comparison.name}")
    print(f"{compared} cases, {differing} differ")
    if compared == 0:
        print("error: no case has such a name", file=sys.stderr)
        return 2
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
