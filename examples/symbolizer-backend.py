#!/usr/bin/env python3
"""A `command` backend that asks llvm-symbolizer. Replace `chains_at` to try a decoder of your own.

    dwarf-parser-check --dwarf-file app --all-ips --backend command --backend-command examples/symbolizer-backend.py
"""

import json
import re
import subprocess
import sys


def symbolizer(*arguments, stdin=""):
    command = ["llvm-symbolizer", *arguments]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def chains_at(elf, addresses):
    """Each address's frames, innermost first; none where it has no line."""
    lines = "".join(f"{address:#x}\n" for address in addresses)
    for answer in symbolizer("--obj", elf, "--output-style=JSON", "--functions=short", stdin=lines).splitlines():
        yield [
            {"file": frame["FileName"], "line": frame["Line"], "column": frame["Column"], "function": frame["FunctionName"]}
            for frame in json.loads(answer)["Symbol"]
            if frame["FileName"]
        ]


def main():
    request = json.load(sys.stdin)
    if request["protocol"] != 1:
        sys.exit(f"protocol {request['protocol']} is not known")
    addresses = [int(kernel["address"], 16) + offset for kernel in request["kernels"] for offset in kernel["offsets"]]
    indexes = {}
    answers = (indexes.setdefault(json.dumps(chain), len(indexes)) for chain in chains_at(request["elf"], addresses))
    kernels = [[next(answers) for _ in kernel["offsets"]] for kernel in request["kernels"]]
    decoder = {"name": "llvm-symbolizer", "version": re.search(r"\d+\.[\d.]+", symbolizer("--version"))[0]}
    json.dump({"decoder": decoder, "chains": [json.loads(chain) for chain in indexes], "kernels": kernels}, sys.stdout)


main()
