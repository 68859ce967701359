#!/usr/bin/env python3
"""Sends a module and its samples to a server as a build, and prints the hottest lines. It uses a generated client.

    openapi-python-client generate --url http://localhost:8080/openapi.json
    pip install ./dwarf-parser-check-client
    examples/hot-lines.py http://localhost:8080 samples/gemm-bmg.zebin.zst samples/gemm-unitrace.csv
"""

import os
import sys
from io import BytesIO
from pathlib import Path
from uuid import UUID

from dwarf_parser_check_client import AuthenticatedClient
from dwarf_parser_check_client.api.builds import builds_add, builds_profile
from dwarf_parser_check_client.models import Build, Form, HotLines
from dwarf_parser_check_client.types import File


def as_upload(path: Path) -> File:
    return File(payload=BytesIO(path.read_bytes()), file_name=path.name)


def main(server: str, module: Path, samples: Path) -> None:
    # The client always sends a token. A server that has none yet ignores it.
    client = AuthenticatedClient(base_url=server, token=os.environ.get("DPC_TOKEN", "none"))

    files = Form(module=[as_upload(module)], reference=[as_upload(samples)])
    build = builds_add.sync("default", client=client, body=files)
    if not isinstance(build, Build) or not isinstance(build.id, UUID):
        sys.exit(f"the build was refused: {build}")

    profile = builds_profile.sync(build.id, client=client)
    if not isinstance(profile, HotLines):
        sys.exit(f"there is no profile: {profile}")
    for line in profile.lines[:10]:
        print(f"{line.weight:.0f} {line.file}:{line.line}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
