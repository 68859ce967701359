#!/usr/bin/env python3
"""Synthetic stall samples in unitrace's layout, with the shape that a real run would have.

  stall_samples.py MODULE [KERNEL=LAUNCHES]... > SAMPLES.csv

No GPU measured them. An instruction in a loop runs more often, and one that waits for a token stalls on it.
It needs iga64 on PATH.
"""

import random
import re
import sys

import oracle
from unitrace_names import spelled

REASONS = ["Active", "ControlStall", "PipeStall", "SendStall", "DistStall", "SbidStall", "SyncStall", "InstrFetchStall"]
# A loop runs about this many bytes of code, so a tight one goes round more often.
BYTES_PER_LOOP = 20_000


def loop_spans(instructions: list[tuple[int, str]]) -> list[range]:
    backward = [(int(label), offset) for offset, text in instructions for label in re.findall(r"\bL(\d+)", text)]
    return [range(top, branch + 1) for top, branch in backward if top <= branch]


def stalls(text: str) -> dict[str, int]:
    return {
        "Active": 4,
        "ControlStall": 5 if re.search(r"\bL\d+", text) else 0,
        "PipeStall": 3 if "math" in text else 0,
        "SendStall": 6 if "send" in text else 0,
        "DistStall": 2 if "@" in text else 0,
        "SbidStall": 60 if ".dst" in text else 0,
        "SyncStall": 90 if "sync.bar" in text else 0,
    }


def samples(module: bytes, launches: dict[str, int]) -> str:
    noise = random.Random(1)
    lines = ["", "=== Device #0 Metrics ===", "", "Kernel, IP[Address], " + ", ".join(f"{r}[Events]" for r in REASONS)]
    for kernel in oracle.kernels(module):
        name = spelled(kernel.name)
        if "Void_Program" in name or "_kernel_wrapper" in name or "RoundedRange" in name:
            continue
        instructions = list(oracle.instructions(kernel))
        spans = loop_spans(instructions)
        for offset, text in instructions:
            runs = launches.get(name, 1) * max([1] + [BYTES_PER_LOOP // len(span) for span in spans if offset in span])
            counts = [round(stalls(text).get(reason, 0) * runs * noise.uniform(0.6, 1.4)) for reason in REASONS]
            lines.append(f'"{name}", {offset:x}, ' + ", ".join(map(str, counts)))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as file:
        pairs = (argument.rsplit("=", 1) for argument in sys.argv[2:])
        sys.stdout.write(samples(file.read(), {name: int(count) for name, count in pairs}))
