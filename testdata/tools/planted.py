#!/usr/bin/env python3
"""The true line of each planted operation, from the assembly and the source alone. No debug info is read.

  planted.py FOLDER    writes FOLDER/expected/ from FOLDER/modules/ and FOLDER/src/

A module's sources are those that share the first word of its name: `layers.cpp` and `layers.hpp` for
`layers-bmg-O0.so.zst`. A source line that ends in

  // planted: TEXT KIND [in KERNEL]

is the only source of instructions whose assembly has TEXT, in the kernels with KERNEL in their names,
or else in the whole module. `A+B` asks for both A and B, and `A|B` for either, where devices spell an
operation differently. A row's `operation` is the whole TEXT. KIND is one of:

  single     the built-in is on one line of the kernel
  repeated   the same built-in, or header wrapper, is on several lines of the kernel
  hoistable  the call is in a loop that does not change its arguments

It needs what oracle.py needs, except llvm-symbolizer.
"""

import json
import re
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import oracle
import zstandard

MARK = re.compile(r"// planted: (\S+) (single|repeated|hoistable)(?: in (\w+))?$")


@dataclass(frozen=True)
class Mark:
    file: str
    line: int
    operation: str
    kind: str
    kernel: str

    def matches(self, kernel: str, assembly: str) -> bool:
        return self.kernel in kernel and any(all(has_word(assembly, word) for word in spelling.split("+"))
                                             for spelling in self.operation.split("|"))


def has_word(assembly: str, word: str) -> bool:
    """Whether the word stands alone: `xor` is not in `atomic_xor`, nor `101.0:f` in `1101.0:f`."""
    end = r"(?![a-z_])" if word[-1].isalnum() else ""
    return re.search(rf"(?<![a-z0-9_]){re.escape(word)}{end}", assembly) is not None


def marks(source: Path) -> Iterator[Mark]:
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if found := MARK.search(line):
            yield Mark(source.name, number, found[1], found[2], found[3] or "")
        elif "planted:" in line:
            sys.exit(f"{source}:{number}: malformed mark")


def kernels(data: bytes) -> Iterator[oracle.Kernel]:
    """The code of a zebin or SYCL host binary. Unlike oracle.kernels, this leaves the debug sections unread."""
    if data.startswith(zstandard.FRAME_HEADER):
        data = zstandard.decompress(data)
    table = oracle.sections(data)
    for section in table:
        if section.name.endswith("spir64_gen"):
            for image in oracle.images(oracle.body(data, section)):
                yield from kernels(image)
        elif section.name.startswith(".text."):
            note = oracle.body(data, next(s for s in table if s.name == ".note.intelgt.compat"))
            core, = struct.unpack_from("<I", note, note.index(b"\x02\0\0\0IntelGT\0") + 12)
            yield oracle.Kernel(section.name.removeprefix(".text."), oracle.body(data, section), 0, data, core)


def rows(module: Path, planted: list[Mark]) -> Iterator[dict[str, object]]:
    unseen = set(planted)
    for kernel in kernels(module.read_bytes()):
        for offset, assembly in oracle.instructions(kernel):
            fitting = [mark for mark in planted if mark.matches(kernel.name, assembly)]
            if len(fitting) > 1:
                sys.exit(f"{module}: `{assembly}` fits several marks: {fitting}")
            for mark in fitting:
                unseen.discard(mark)
                yield {"kernel": kernel.name, "offset": offset, "operation": mark.operation,
                       "file": mark.file, "line": mark.line, "kind": mark.kind}
    if unseen:
        sys.exit(f"{module}: no instruction for {unseen}")


def main(folder: Path) -> None:
    for module in sorted((folder / "modules").iterdir()):
        stem = re.split(r"[-.]", module.name)[0]
        planted = [mark for source in sorted((folder / "src").glob(f"{stem}.*")) for mark in marks(source)]
        if not planted:
            sys.exit(f"{module}: no marked source")
        text = "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows(module, planted))
        (folder / "expected" / f"{module.name.removesuffix('.zst')}.jsonl").write_text(text)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
