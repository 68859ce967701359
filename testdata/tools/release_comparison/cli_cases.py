"""The command lines that both executables run."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .masks import mask_measurements
from .outcome import Outcome
from .program import NO_TOOLS, TESTDATA, Program, docker_environment

LOOKUP_FORMATS = ("text", "json", "ndjson", "csv")
REPORT_FORMATS = ("text", "json", "csv", "markdown")
HOT_FORMATS = (*REPORT_FORMATS, "folded")
LISTING_FORMATS = ("text", "json")
SCORECARD_FORMATS = ("text", "json", "markdown")
RULES = (
    "--project-root /home/ci/app/include",
    "--exclude '*.hpp'",
    "--origin-rule '/usr/*=user' --origin-rule '*.cl=generated'",
    "--path-map /home/ci/app=src",
)
# Above this many bytes of code, a module's variants are asked of one kernel only.
LARGE_CODE_BYTES = 200_000

GEMM = "-f modules/gemm-bmg.zebin"
ERRORS = (
    "",
    "--no-such-flag",
    "no-such-command",
    "--all-ips",
    "kernels",
    "token",
    "completions no-such-shell",
    "-f missing.zebin --all-ips",
    "-f modules --all-ips",
    "-f src/gemm.cpp --all-ips",
    "-f /dev/null --all-ips",
    GEMM,
    f"{GEMM} --ip 0 --kernel Nothing",
    f"{GEMM} --ip 0 --kernel Gem",
    f"{GEMM} --ip 0 --kernel activate",
    f"{GEMM} --ip 0 --device pvc",
    f"{GEMM} --ip 0 --image 7",
    f"{GEMM} --ip 0 --backend nothing",
    f"{GEMM} --ip 0 --format nothing",
    f"{GEMM} --ip 0 --format markdown",
    f"{GEMM} --ip 0 --all-ips",
    f"{GEMM} --ip 0 --kernel-base 0x100",
    f"{GEMM} --ip 0 --kernel-base 0x100 --address-space kernel",
    f"{GEMM} --ip 0 --origin-rule nothing",
    f"{GEMM} --ip 0 --path-map nothing",
    f"{GEMM} --ip 0 --debug-file missing.so",
    f"{GEMM} --ip-file missing.txt",
    f"{GEMM} --ip-file src/gemm.cpp",
    *(f"{GEMM} --ip={address}" for address in ("0xzz", "9b0", "0080", "2,480", "-1", "", "0x10000000000000000")),
    *(f"{GEMM} --all-ips --backend {name}" for name in ("ocloc", "iga", "llvm", "libdw", "libdwarf", "command")),
    f"{GEMM} --all-ips --backend command --backend-command /bin/false",
    f"{GEMM} --reference missing.csv",
    f"{GEMM} --reference src/gemm.cpp",
    f"{GEMM} --reference references/activate.txt --min-agreement 95",
    f"{GEMM} --reference references/activate-vtune.csv --weight nothing",
    f"scorecard {GEMM} --backend-command /bin/false",
    f"relink {GEMM} --output missing/plain.elf",
    "-f modules/gemm-bmg.zebin.zst --all-ips --max-unpacked 1KiB",
    "-f modules/gemm-bmg.zebin.gz --all-ips --max-unpacked nothing",
    "-f modules/gemm-bmg-zlib.zebin --all-ips --max-unpacked 1KiB",
    "-f modules/large-bmg.zebin.zst --ip 0 --max-expansion 2",
    "-f modules/gemm-fat-compressed.so --all-ips --max-nesting 1",
    "-f modules/basic-fat.ar --all-ips --max-nesting 0",
    "-f modules/basic-fat.ar --address-space file --ip 0x80",
    "-f modules/gemm-jit.so --all-ips --device bmg",
    "-f modules/gemm-jit.so --all-ips --device=../bmg",
    "serve --data-dir /dev/null/data --listen nothing",
    "token list --data-dir missing",
    "clean --data-dir missing --retention 1d",
    "clean --data-dir missing --retention 30",
    "backup --data-dir missing --output missing/copy",
)


@dataclass(frozen=True)
class Case:
    """A command line, written as for a shell. Relative paths start in `testdata/`."""

    line: str
    stdin: Path | None = None
    uses_docker: bool = False

    @property
    def name(self) -> str:
        return f"{'tools' if self.uses_docker else 'cli'} {self.line}"

    def run(self, program: Program) -> Outcome:
        environment = docker_environment() if self.uses_docker else NO_TOOLS
        outcome = program.run(shlex.split(self.line), environment, self.stdin)
        if "stdout" in outcome and (self.uses_docker or self.line.startswith("scorecard")):
            outcome["stdout"] = mask_measurements(outcome["stdout"])
        return outcome


def in_formats(line: str, formats: tuple[str, ...]) -> Iterator[str]:
    return (f"{line} --format {name}" for name in formats)


def quote(path: Path) -> str:
    return shlex.quote(str(path.relative_to(TESTDATA) if path.is_relative_to(TESTDATA) else path))


def manual_lines(old: Program) -> Iterator[str]:
    def subcommands(parent: list[str]) -> list[str]:
        listed = old.output([*parent, "--help"]).partition("Commands:\n")[2].partition("\n\n")[0]
        return [" ".join([*parent, name]) for name in re.findall(r"^  (\S+)", listed, re.MULTILINE) if name != "help"]

    for command in ["", *subcommands([]), *subcommands(["token"])]:
        yield f"{command} --help".strip()
        yield f"{command} -h".strip()
    yield from ("--version", "help", "man")
    yield from (f"completions {shell}" for shell in ("bash", "zsh", "fish", "elvish", "powershell"))
    yield from in_formats("backends", ("text", "json"))


def module_lines(old: Program, path: Path, scratch: Path) -> Iterator[str]:
    whole = f"-f {quote(path)}"
    yield from in_formats(f"kernels {whole}", REPORT_FORMATS)
    yield from in_formats(f"quality {whole}", REPORT_FORMATS)
    yield from in_formats(f"{whole} --all-ips", LOOKUP_FORMATS)
    yield f"relink {whole} --output -"
    kernels = json.loads(old.output(["kernels", "-f", path, "--format", "json"]) or "{}").get("kernels")
    if not kernels:
        return

    kernel = kernels[len(kernels) // 2]
    one_kernel = f"{whole} --image {kernel['image']} --kernel {shlex.quote(kernel['name'])}"
    some = one_kernel if sum(each["size"] for each in kernels) > LARGE_CODE_BYTES else whole
    yield from in_formats(f"{some} --ip 0 0x14 0x98 256 0xffffff", LOOKUP_FORMATS)
    yield from in_formats(f"{some} --all-ips --ranges", LOOKUP_FORMATS)
    yield from in_formats(f"{some} --all-ips --raw", LOOKUP_FORMATS)
    yield from (f"{some} --all-ips --ranges --format ndjson {rule}" for rule in RULES)
    file_offset = int(kernel.get("file_offset") or "0", 16)
    in_image = f"{whole} --image {kernel['image']}"
    yield from in_formats(f"{in_image} --address-space file --ip 8 {file_offset + 0x20:#x}", ("text", "json"))
    yield f"{whole} --address-space runtime --ip 0xffff8000ffee09b0 0x8000fff00010 8 --format json"
    yield f"{one_kernel} --kernel-base 0x5000 --ip 0x5020 0x10 --format json"
    yield from in_formats(f"listing {some}", LISTING_FORMATS)
    yield from in_formats(f"scorecard {some}", SCORECARD_FORMATS)
    yield f"relink {one_kernel} --output -"

    # Every module gets a reference: the old executable's own answers, with a made-up weight for each instruction.
    rows = old.output(shlex.split(f"{one_kernel} --all-ips --format csv"))
    header, *records = rows.splitlines()
    own = scratch / f"{path.parent.name}-{path.name}.csv"
    own.write_text("".join([f"{header},Stall Count\n", *(f"{row},{n % 7}\n" for n, row in enumerate(records))]))
    yield from in_formats(f"{one_kernel} --reference {quote(own)}", ("text", "json"))
    yield from in_formats(f"hot {one_kernel} --reference {quote(own)}", HOT_FORMATS)


def reference_lines() -> Iterator[str]:
    for path in sorted((TESTDATA / "references").glob("activate*")):
        flag = f"--reference {quote(path)}"
        yield from in_formats(f"{GEMM} {flag}", (*LOOKUP_FORMATS, "markdown"))
        yield from (f"{GEMM} {flag} --frame {frame} --format json" for frame in ("innermost", "user", "any"))
        yield f"{GEMM} {flag} --min-agreement 95%"
        yield f"{GEMM} {flag} --address-space kernel --kernel Activate"
        yield from (f"{GEMM} {flag} {rule}" for rule in RULES)
        for other in ("gemm-bmg.so", "gemm-bmg-O0.so", "gemm-bmg-loaded.zebin", "basic-bmg.zebin"):
            yield f"-f modules/{other} {flag}"
        yield from in_formats(f"hot {GEMM} {flag}", HOT_FORMATS)
        yield f"hot {GEMM} {flag} --top 2"
        yield from in_formats(f"listing {GEMM} --kernel Activate {flag} --source-root src", LISTING_FORMATS)
        yield from in_formats(f"scorecard {GEMM} {flag}", SCORECARD_FORMATS)


def twin_lines() -> Iterator[str]:
    for twin in ("gemm-bmg.so", "gemm-bmg-O0.so", "gemm-dwarf5-relative.so", "gemm-release.so", "gemm-jit.so"):
        pair = f"-f modules/gemm-release.so --debug-file modules/{twin}"
        yield from in_formats(f"{pair} --all-ips", LOOKUP_FORMATS)
        yield from in_formats(f"listing {pair}", LISTING_FORMATS)
        yield f"{pair} --reference references/activate.txt"
        yield f"hot {pair} --reference references/activate-unitrace.csv"


def without_tools(old: Program, modules: list[Path], scratch: Path) -> Iterator[Case]:
    """The old executable is asked which subcommands and kernels there are. Generated inputs go into `scratch`."""
    yield from map(Case, manual_lines(old))
    yield from map(Case, ERRORS)
    yield from map(Case, reference_lines())
    yield from map(Case, twin_lines())
    for path in modules:
        yield from map(Case, module_lines(old, path, scratch))

    yield Case("-f - --all-ips", stdin=TESTDATA / "modules/gemm-bmg.zebin.zst")
    yield Case("-f modules/basic-fat.ar --all-ips --device PVC --toolchain local")
    addresses = scratch / "addresses.txt"
    addresses.write_text('Address\r\n"0X9B0";\r\n16 # entry\r\n0x20, 0x30\r\n')
    yield Case(f"{GEMM} --kernel Activate --ip-file {quote(addresses)}")
    yield Case(f"{GEMM} --kernel Activate --ip-file -", stdin=addresses)
    for name in ("gemm-bmg.zebin", "gemm-bmg.zebin.zst", "gemm-bmg.so", "basic-fat.ar", "basic-dg2-legacy.bin"):
        truncated = scratch / f"truncated-{name}"
        truncated.write_bytes((TESTDATA / "modules" / name).read_bytes()[:9000])
        yield Case(f"-f {quote(truncated)} --all-ips")


def with_tools(old: Program) -> list[Case]:
    """Exits if the tools cannot run, since two executables that both fail would count as alike."""
    probe = Case("-f modules/basic-bmg.zebin --ip 0 --backend iga", uses_docker=True).run(old)
    if probe.get("status") != "0":
        raise SystemExit(f"--with-tools needs the dpc-toolchain image: {probe}")
    lines = ["backends --format json", f"scorecard {GEMM} --reference references/activate-vtune.csv --format json"]
    for backend in ("ocloc", "iga", "llvm", "libdw", "libdwarf"):
        for name in ("gemm-bmg.so", "gemm-bmg-O0.so", "basic-dg2-legacy.dbg"):
            lines.append(f"-f modules/{name} --all-ips --backend {backend} --format json")
    for backend in ("auto", "ocloc"):
        lines += in_formats(f"listing {GEMM} --backend {backend}", LISTING_FORMATS)
    lines += in_formats("-f modules/gemm-jit.so --all-ips --device bmg", ("text", "json"))
    lines.append("-f modules/gemm-jit.so --all-ips --device voodoo")
    return [Case(line, uses_docker=True) for line in lines]
