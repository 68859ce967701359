"""What one executable answered in one case, and how two answers differ."""

import hashlib
import io
import os
from dataclasses import dataclass, field
from difflib import unified_diff
from itertools import islice
from typing import IO

# The parts of an answer by name, such as `status` and `stdout`.
Outcome = dict[str, str]

MAX_KEPT_BYTES = 1 << 20
MAX_DIFF_LINES = 10
MAX_DIFF_COLUMNS = 160


@dataclass
class Comparison:
    name: str
    status: str = ""
    differences: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_text(stream: IO[bytes]) -> str:
    """Reads a stream to its end. Everything after the first megabyte is replaced by its hash."""
    text = stream.read(MAX_KEPT_BYTES).decode(errors="surrogateescape")
    rest = hashlib.sha256()
    size = 0
    while block := stream.read(io.DEFAULT_BUFFER_SIZE * 128):
        rest.update(block)
        size += len(block)
    return f"{text}\n<{size} more bytes with SHA-256 {rest.hexdigest()}>" if size else text


def short_diff(old: str, new: str) -> list[str]:
    """A few lines from the first difference on. Long lines are cut to the columns around that difference."""
    same = len(os.path.commonprefix([old, new]))
    line_start = old.rfind("\n", 0, same) + 1
    column = same - line_start
    start = line_start if column < MAX_DIFF_COLUMNS - 20 else same - MAX_DIFF_COLUMNS // 2

    def excerpt(text: str) -> list[str]:
        return [line[:MAX_DIFF_COLUMNS] for line in text[start:].splitlines(keepends=True)[:200]]

    line_number = old.count("\n", 0, same) + 1
    changes = islice(unified_diff(excerpt(old), excerpt(new), n=0), 3, 3 + MAX_DIFF_LINES)
    shown = [f"{line[0]} {line[1:]!r}" for line in changes if not line.startswith("@@")]
    return [f"from line {line_number}, column {column + 1}", *shown]


def compare(name: str, old: Outcome | None, new: Outcome | None) -> Comparison:
    if old is None or new is None:
        return Comparison(
            name, differences=[f"only the {'new' if old is None else 'old'} executable reached this case"]
        )
    comparison = Comparison(name, old.get("status", ""))
    for part in old | new:
        old_text = old.get(part, "")
        new_text = new.get(part, "")
        if part == "failure":
            comparison.differences.append(f"old: {old_text or 'no failure'}; new: {new_text or 'no failure'}")
        elif old_text != new_text:
            position, *lines = short_diff(old_text, new_text)
            comparison.differences += [f"{part}, {position}:", *lines]
    return comparison
