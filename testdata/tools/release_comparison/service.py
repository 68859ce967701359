"""A running server, and a client that records each of its replies under a case name."""

import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, Self

from .masks import IdMask, mask_measurements, mask_times
from .outcome import Outcome, read_text
from .program import NAME, NO_TOOLS, TIMEOUT_SECONDS, Arguments, Program

COMPARED_HEADERS = (
    "content-type",
    "content-disposition",
    "content-security-policy",
    "cache-control",
    "location",
    "retry-after",
    "set-cookie",
    "www-authenticate",
    "x-verdict",
)
BOUNDARY = "a-boundary-that-no-module-contains"


@dataclass(frozen=True)
class Form:
    """A multipart form. A path is sent as a file."""

    fields: list[tuple[str, str | Path]]

    def encode(self) -> bytes:
        body = b""
        for name, value in self.fields:
            file_name = f'; filename="{value.name}"' if isinstance(value, Path) else ""
            body += f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="{name}"{file_name}\r\n\r\n'.encode()
            body += (value.read_bytes() if isinstance(value, Path) else value.encode()) + b"\r\n"
        return body + f"--{BOUNDARY}--\r\n".encode()


Body = Form | Path | dict[str, Any] | bytes


def encode(body: Body) -> tuple[bytes, dict[str, str]]:
    """A body's bytes, and the headers that describe them."""
    if isinstance(body, Form):
        return body.encode(), {"content-type": f"multipart/form-data; boundary={BOUNDARY}"}
    if isinstance(body, dict):
        return json.dumps(body).encode(), {"content-type": "application/json"}
    return (body.read_bytes() if isinstance(body, Path) else body), {}


@dataclass(frozen=True)
class Reply:
    text: str
    location: str

    def json(self) -> Any:
        return json.loads(self.text)

    def id(self) -> str:
        return str(self.json()["id"])


@dataclass
class Transcript:
    """The outcomes of one executable by case name, without the values that vary."""

    outcomes: dict[str, Outcome] = field(default_factory=dict)
    # Addresses, folders and tokens, each with the text that replaces it.
    placeholders: dict[str, str] = field(default_factory=dict)
    ids: IdMask = field(default_factory=IdMask)

    def hide(self, text: str) -> str:
        for value, placeholder in self.placeholders.items():
            text = text.replace(value, placeholder)
        return mask_times(text)

    def add(self, request: str, outcome: Outcome) -> None:
        """The case is named after its position in the script and its request."""
        number = f"#{len(self.outcomes) + 1}"
        name = f"service {number} {self.ids.apply(self.hide(request), number)}"
        name = re.sub(r"\b([0-9a-f]{8})[0-9a-f]{56}\b", r"\1", name)
        self.outcomes[name] = {
            part: self.ids.apply(mask_measurements(self.hide(text)), number) for part, text in outcome.items()
        }


@dataclass(frozen=True)
class Client:
    program: Program
    address: str
    data_folder: Path
    transcript: Transcript
    headers: dict[str, str] = field(default_factory=dict)
    # Says in case names which headers are sent.
    label: str = ""

    @property
    def url(self) -> str:
        return f"http://{self.address}"

    def with_header(self, name: str, value: str, label: str) -> Self:
        return replace(self, headers=self.headers | {name: value}, label=f"{self.label} [{label}]")

    def request(self, method: str, path: str, body: Body = b"", *, is_recorded: bool = True) -> Reply:
        content, headers = encode(body)
        connection = HTTPConnection(self.address, timeout=TIMEOUT_SECONDS)
        try:
            try:
                connection.request(method, path, content or None, headers | self.headers)
            except (BrokenPipeError, ConnectionResetError):
                pass  # The server refused the request before it had read the body. Its reply can still be read.
            response = connection.getresponse()
            outcome = {name: response.getheader(name, "") for name in COMPARED_HEADERS}
            outcome |= {"status": str(response.status), "body": read_text(response)}
        finally:
            connection.close()
        if is_recorded:
            file_name = f" < {body.name}" if isinstance(body, Path) else ""
            self.transcript.add(f"{method} {path}{file_name}{self.label}", outcome)
        return Reply(outcome["body"], outcome["location"])

    def get(self, path: str) -> Reply:
        return self.request("GET", path)

    def post(self, path: str, body: Body = b"") -> Reply:
        return self.request("POST", path, body)

    def run(self, *arguments: str | Path, environment: dict[str, str] | None = None) -> None:
        """Runs the executable beside the server, with the same data folder."""
        outcome = self.program.run(arguments, self.environment() | (environment or {}))
        self.transcript.add(" ".join(word.name if isinstance(word, Path) else word for word in arguments), outcome)

    def create_token(self, name: str, *flags: str) -> str:
        token = self.program.run(["token", "create", "--name", name, *flags], self.environment())["stdout"].strip()
        if not token:
            raise ValueError(f"no token `{name}` was created")
        self.transcript.placeholders[token] = f"<token {name}>"
        return token

    def environment(self) -> dict[str, str]:
        return NO_TOOLS | {"DPC_DATA_DIR": str(self.data_folder)}


@contextmanager
def serve(program: Program, transcript: Transcript, flags: Arguments = ()) -> Iterator[Client]:
    """Starts a server on a free loopback port with an empty data folder."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        command = [NAME, "serve", "--listen", "127.0.0.1:0", "--data-dir", folder, "--toolchain", "local", *flags]
        with subprocess.Popen(
            command, executable=program.executable, env=NO_TOOLS, stdout=subprocess.PIPE, stderr=log, text=True
        ) as process:
            try:
                assert process.stdout is not None
                address = process.stdout.readline().strip().removeprefix("listening on http://")
                if not address.startswith("127.0.0.1:"):
                    log.seek(0)
                    raise ValueError(f"the server did not start: {log.read(500)!r}")
                transcript.placeholders |= {address: "<address>", folder: "<data folder>"}
                yield Client(program, address, Path(folder), transcript)
            finally:
                process.kill()
