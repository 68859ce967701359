"""The requests that both servers get."""

import re
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any

from .cli_cases import HOT_FORMATS, LISTING_FORMATS, LOOKUP_FORMATS, REPORT_FORMATS
from .outcome import Outcome
from .program import TESTDATA, Program, module, reference
from .service import Client, Form, Transcript, serve

# The case that fails if a reply was too wrong for the script to go on.
COMPLETION = "service script runs to its end"
BUILD_FORMATS = ("json", "text", "markdown", "junit")
GEMM = module("gemm-bmg.zebin")
SMALL = module("basic-bmg.zebin")
ABSENT_ID = "00000000-0000-7000-8000-000000000000"


@dataclass(frozen=True)
class Stored:
    """Ids in the default project, for the later parts of the script."""

    module: str
    job: str
    reference: str
    comparison: str
    scorecard: str
    build: str


def get_in_formats(client: Client, path: str, formats: tuple[str, ...]) -> None:
    for name in formats:
        client.get(f"{path}{'&' if '?' in path else '?'}format={name}")


def get_pages(client: Client, path: str) -> None:
    cursor = client.get(path).json()["next"]
    while cursor is not None:
        cursor = client.get(f"{path}&cursor={cursor}").json()["next"]


def lookups(client: Client) -> str:
    for name in ("gemm-bmg.so", "basic-fat.ar", "paths-bmg.zebin", "basic-dg2-legacy.dbg", "gemm-mixed.so"):
        for format_name in LOOKUP_FORMATS:
            client.post(f"/v1/resolve?all_ips=true&format={format_name}", module(name))
        stored = f"/v1/modules/{client.post('/v1/modules', module(name)).id()}"
        for route in ("", "/quality", "/elf", "/listing"):
            client.get(stored + route)
    client.post("/v1/resolve", Form([("kernel", "Activate"), ("ip", "0x9b0"), ("module", GEMM)]))
    client.post("/v1/modules", Form([("project", "other"), ("file", GEMM)]))
    module_id = client.post("/v1/modules", GEMM).id()
    client.post("/v1/modules", GEMM)
    stored = f"/v1/modules/{module_id}"
    for query in (
        "kernel=Activate&ip=0x9b0,16&ip=0xffff",
        "all_ips=true&ranges=true",
        "ip=0x98&raw=true",
        "address_space=file&ip=0x1830,8",
        "kernel=Activate&kernel_base=0x5000&ip=0x59b0",
        "ip=0x98&path_map=/home/ci=/x&exclude=*.hpp&origin_rule=/usr/*=user&project_root=/home/ci/app",
    ):
        get_in_formats(client, f"{stored}/resolve?{query}", LOOKUP_FORMATS)
    client.post(f"{stored}/resolve", {"kernels": ["Activate"], "ips": [2480, "0x10"]})
    client.get(f"{stored}/content")
    get_in_formats(client, f"{stored}/listing?kernel=Activate", LISTING_FORMATS)
    get_pages(client, "/v1/modules?limit=2")

    release = client.post("/v1/modules", module("gemm-release.so")).id()
    get_in_formats(client, f"/v1/modules/{release}/resolve?kernel=Activate&ip=0x9b0", LOOKUP_FORMATS)
    client.get(f"/v1/modules/{release}/resolve?ip=0x98&debug_module={module_id}")
    client.post("/v1/resolve?project=empty&ip=0x98", module("gemm-release.so"))
    run_job(client, {"module": release, "debug_module": module_id})
    return module_id


def run_job(client: Client, request: dict[str, Any]) -> str:
    job = client.post("/v1/jobs?wait=100", request).id()
    client.get(f"/v1/jobs/{job}")
    get_in_formats(client, f"/v1/jobs/{job}/locations", LOOKUP_FORMATS)
    return job


def jobs(client: Client, module_id: str) -> str:
    run_job(client, {"module": module_id, "address_space": "file", "ips": ["0x1830", 1]})
    run_job(client, {"module": module_id, "kernels": ["Activate"], "path_maps": [{"from": "/home/ci", "to": "x"}]})
    run_job(client, {"module": client.post("/v1/modules", module("gemm-bmg-O0.so")).id(), "kernels": ["_ZTS4Gemm"]})
    job = run_job(client, {"module": module_id})
    get_pages(client, f"/v1/jobs/{job}/locations?limit=200")
    get_pages(client, f"/v1/jobs/{job}/locations?limit=30&kernel=Activate&ranges=true&raw=true")
    get_in_formats(client, f"/v1/jobs/{job}/listing?kernel=Activate", LISTING_FORMATS)
    get_pages(client, "/v1/jobs?limit=2&status=succeeded")
    client.request("DELETE", f"/v1/jobs/{job}")
    return job


def comparisons(client: Client, job: str) -> None:
    for path in sorted((TESTDATA / "references").glob("activate*")):
        reference_id = client.post("/v1/references", path).id()
        client.get(f"/v1/references/{reference_id}")
        client.get(f"/v1/references/{reference_id}/content")
        get_in_formats(client, f"/v1/jobs/{job}/hot-lines?reference={reference_id}", HOT_FORMATS)
        request = {"job": job, "reference": reference_id}
        client.post("/v1/comparisons", request | {"frame": "user", "min_agreement": 0.95})
        comparison = client.post("/v1/comparisons", request).id()
        get_in_formats(client, f"/v1/comparisons/{comparison}", REPORT_FORMATS)
        get_pages(client, f"/v1/comparisons/{comparison}/entries?limit=150")
        client.get(f"/v1/comparisons/{comparison}/entries?category=line_mismatch&kernel=Activate")
        get_in_formats(client, f"/v1/jobs/{job}/listing?kernel=Activate&comparison={comparison}", LISTING_FORMATS)
    client.post("/v1/comparisons", {"job": job, "baseline_job": job})


def builds(client: Client) -> str:
    project = "/v1/projects/default"

    def submit(query: str, name: str) -> str:
        build = client.post(f"{project}/builds?{query}", module(name)).id()
        get_in_formats(client, f"/v1/builds/{build}", BUILD_FORMATS)
        client.get(f"/builds/{build}")
        return build

    for format_name in BUILD_FORMATS:
        client.post(f"{project}/builds?commit=0&dry_run=true&format={format_name}", GEMM)
    first = submit("commit=0123456789abcdef&label=flags=-O2", "gemm-bmg.zebin")
    submit("commit=0123456789abcdef&label=flags=-O2", "gemm-bmg.zebin")
    client.post(f"/v1/builds/{first}/references", reference("activate-vtune-planted.csv"))
    submit("commit=2", "gemm-dwarf5-relative.so")
    for name in ("gemm-inserted-kernel.so", "gemm-mixed.so", "basic-fat.ar", "paths-bmg.zebin", "gemm-release.so"):
        submit(f"commit={name}&branch=topic&baseline=0123456", name)
    failed = submit("commit=3", "gemm-bmg-O0.so")
    client.post(f"{project}/builds?commit=4&dry_run=true", module("gemm-mixed.so"))
    client.post(f"/v1/builds/{failed}/accept")
    client.request("PATCH", f"/v1/builds/{first}", {"pinned": True})
    modules = [("module", GEMM), ("module", module("esimd-bmg.so"))]
    client.post(f"{project}/builds", Form([("commit", "5"), *modules, ("reference", reference("activate.txt"))]))

    client.get(f"{project}/settings")
    settings = {"default_branch": "trunk", "excludes": ["*.hpp"], "gates": {"user_attribution": {"floor": 1.0}}}
    client.request("PUT", "/v1/projects/strict/settings", settings)
    client.request("PUT", "/v1/projects/strict/settings", {"gates": {"nothing": {}}})
    client.get("/v1/projects/strict/settings")
    client.post("/v1/projects/strict/builds?commit=1", GEMM)

    for query in ("", "branch=topic", "kernel=Activate", "device=pvc", "label=flags=-O2", "backend=iga"):
        get_in_formats(client, f"{project}/history?{query}", ("json", "csv"))
    client.get(f"{project}/history?since=2000-01-01T00:00:00Z&until=2001-01-01T00:00:00Z")
    get_pages(client, f"{project}/history?limit=4")
    get_pages(client, "/v1/projects?limit=2")
    for query in ("commit=0123456", "commit=gemm-release.so", "branch=main", "label=flags=-O2", "commit=012"):
        get_in_formats(client, f"{project}/resolve?{query}&kernel=Activate&ip=0x9b0", LOOKUP_FORMATS)
    return first


def errors(client: Client, stored: Stored) -> None:
    for body in (b"", b"hello", GEMM.read_bytes()[:9000]):
        for route in ("/v1/modules", "/v1/references", "/v1/jobs", "/v1/comparisons", "/v1/projects/p/builds"):
            client.post(route, body)
    for name in ("extra-bitcode.o", "gemm-bmg.so.debug", "gemm-jit.so"):
        client.post("/v1/resolve?ip=0", module(name))
        client.post("/v1/projects/p/builds", module(name))
    client.post("/v1/resolve?ip=0&device=bmg", module("gemm-jit.so"))
    for query in (
        *("kernel=Nothing", "kernel=Gem", "device=pvc", "image=7", "backend=x", "backend=iga", "ip=9b0", "format=x"),
        *("kernal=Gemm", "commit=1", "project=absent", "debug_module=absent", "path_map=x", "all_ips=true"),
    ):
        client.get(f"/v1/modules/{stored.module}/resolve?ip=0&{query}")
    client.get(f"/v1/modules/{stored.module}/resolve")
    mistakes: list[dict[str, Any]] = [{"kernels": ["Nothing"]}, {"backend": "x"}, {"ips": ["zz"]}, {"kernelz": []}]
    for mistake in mistakes:
        client.post("/v1/jobs", {"module": stored.module} | mistake)
    for kind in ("modules", "jobs", "references", "comparisons", "scorecards", "builds"):
        client.get(f"/v1/{kind}/7")
        client.get(f"/v1/{kind}/{ABSENT_ID}")
    for path in ("/nothing", "/v1/nothing", "/v1/jobs?limit=0", "/v1/jobs?cursor=x", "/v1/projects/absent/history"):
        client.get(path)
    client.request("DELETE", "/v1/jobs")
    client.post("/v1/comparisons", {"job": stored.job})
    client.post("/v1/projects/default/builds?baseline=absent", SMALL)
    client.post("/v1/projects/default/builds?label=x", SMALL)
    client.post(f"/v1/builds/{stored.build}/references", b"Nothing 0x0 a.cpp 1\n")
    client.with_header("host", "rebound.example", "foreign host").get("/v1/projects")
    client.with_header("origin", "https://other.example", "foreign origin").get("/v1/projects")


def pages(stored: Stored) -> list[str]:
    return [
        "/",
        "/projects/default",
        "/projects/default?branch=topic&kernel=Activate",
        f"/builds/{stored.build}",
        f"/comparisons/{stored.comparison}",
        f"/comparisons/{stored.comparison}?category=line_mismatch",
        f"/jobs/{stored.job}/listing?kernel=Activate&comparison={stored.comparison}",
        "/scorecards",
        f"/scorecards/{stored.scorecard}",
        "/lookup",
        "/login",
    ]


def dashboard(client: Client, stored: Stored) -> None:
    browser = client.with_header("accept", "text/html", "browser")
    assets = re.findall(r'<link[^>]* href="(/[^"]+)"', browser.get("/").text)
    for path in (*pages(stored), *assets, "/docs/", "/nothing", "/projects/absent", f"/builds/{ABSENT_ID}"):
        browser.get(path)
    browser.post("/lookup", Form([("module", GEMM), ("kernel", "Activate"), ("ip", "0x9b0, 16")]))
    browser.post("/lookup", Form([("module", GEMM), ("ip", "zz")]))
    build = browser.post("/builds", Form([("project", "web"), ("commit", "<1>"), ("module", GEMM)])).location
    client.get(f"/v1{build}?wait=100")
    browser.post(f"{build}/references", Form([("reference", reference("activate-vtune.csv"))]))
    browser.post(build, b"pinned=true")
    browser.get(build)
    scorecard = browser.post("/scorecards", Form([("project", "web"), ("module", SMALL)])).location
    client.get(f"/v1{scorecard}?wait=100")
    browser.get(scorecard)


def command_line_clients(client: Client) -> None:
    server = ("--server", client.url, "--project", "cli", "--retries", "0")
    github = {"GITHUB_SHA": "abcdef0123", "GITHUB_REF_NAME": "main", "GITHUB_WORKSPACE": "/home/ci/app"}
    for format_name in BUILD_FORMATS:
        client.run("submit", module("gemm-bmg.so"), *server, "--format", format_name, environment=github)
        client.run("submit", module("gemm-mixed.so"), *server, "--commit", "2", "--format", format_name)
    client.run("submit", GEMM, *server, "--dry-run", "--reference", reference("activate-planted.txt"))
    client.run("submit", module("gemm-release.so"), *server, "--commit", "3", "--label", "a=b", "--branch", "topic")
    for name in ("gemm-jit.so", "extra-bitcode.o", "missing.so"):
        client.run("submit", module(name), *server)
    for format_name in LOOKUP_FORMATS:
        client.run(*server, "--commit", "abcdef0", "--kernel", "Activate", "--ip", "0x9b0", "--format", format_name)
        client.run(*server, "--commit", "3", "--all-ips", "--ranges", "--format", format_name)
    client.run(*server, "--commit", "absent", "--ip", "0")
    client.run(*server, "--branch", "main", "--kernel", "Nothing", "--ip", "0")


def try_every_right(client: Client, stored: Stored) -> None:
    """Reads, writes and administers the default project, which the client's token may or may not allow."""
    for path in (
        *("/healthz", "/readyz", "/v1/backends", "/v1/projects", "/v1/modules", "/v1/jobs?limit=1"),
        *(f"/v1/modules/{stored.module}{route}" for route in ("", "/content", "/elf", "/quality", "/resolve?ip=0")),
        *(f"/v1/jobs/{stored.job}{route}" for route in ("", "/locations?limit=1", "/listing?kernel=Activate")),
        f"/v1/jobs/{stored.job}/hot-lines?reference={stored.reference}",
        *(f"/v1/references/{stored.reference}{route}" for route in ("", "/content")),
        *(f"/v1/comparisons/{stored.comparison}{route}" for route in ("", "/entries?limit=1")),
        *(f"/v1/projects/default{route}" for route in ("/history", "/settings", "/resolve?commit=2&ip=0")),
        f"/v1/scorecards/{stored.scorecard}",
        f"/v1/builds/{stored.build}",
        *pages(stored),
    ):
        client.get(path)
    client.post("/v1/resolve?ip=0", SMALL)
    client.post("/v1/modules", SMALL)
    client.post("/v1/modules?project=other", SMALL)
    client.post("/v1/references", reference("activate.txt"))
    client.post("/v1/jobs?wait=100", {"module": stored.module})
    client.post("/v1/scorecards?wait=100", {"module": stored.module})
    client.post("/v1/comparisons", {"job": stored.job, "reference": stored.reference})
    client.post("/v1/projects/default/builds?commit=6&dry_run=true", SMALL)
    client.post("/v1/projects/default/builds?commit=6", SMALL)
    client.post(f"/v1/builds/{stored.build}/references", reference("activate.txt"))
    client.post(f"/v1/builds/{stored.build}/accept")
    client.request("PATCH", f"/v1/builds/{stored.build}", {"pinned": False})
    client.request("PUT", "/v1/projects/default/settings", {})
    client.request("DELETE", f"/v1/jobs/{stored.job}")
    client.request("DELETE", f"/v1/modules/{stored.module}?project=other")


def tokens(client: Client, stored: Stored) -> None:
    secrets = {
        "read": client.create_token("read", "--rights", "read"),
        "write": client.create_token("write", "--rights", "write"),
        "limited": client.create_token("limited", "--rights", "admin", "--project", "other"),
        "admin": client.create_token("admin", "--rights", "admin"),
        "wrong": "dpc_wrong",
    }
    try_every_right(client, stored)
    for name, secret in secrets.items():
        try_every_right(client.with_header("authorization", f"Bearer {secret}", f"{name} token"), stored)
        client.post("/login", f"token={secret}&next=%2Flookup".encode())
        signed_in = client.with_header("cookie", f"dpc_token={secret}", f"{name} cookie")
        signed_in.get("/")
        signed_in.post("/logout")
        client.run("submit", SMALL, "--server", client.url, "--token", secret, "--commit", name, "--retries", "0")
    client.run("token", "revoke", "read")
    client.run("token", "revoke", "absent")
    client.with_header("authorization", f"Bearer {secrets['read']}", "revoked token").get("/v1/projects")

    admin = client.with_header("authorization", f"Bearer {secrets['admin']}", "admin token")
    client.run("clean", "--retention", "0s")
    admin.get(f"/v1/jobs/{stored.job}")
    admin.get(f"/v1/jobs/{stored.job}/locations")
    admin.get("/v1/projects/default/history")


def metric_names(client: Client) -> None:
    """The values depend on timing, so only each metric's name and type are compared."""
    lines = client.request("GET", "/metrics", is_recorded=False).text.splitlines()
    client.transcript.add("metric names", {"body": "\n".join(sorted(line for line in lines if "# TYPE" in line))})


def usual_server(client: Client) -> None:
    for path in ("/healthz", "/readyz", "/v1/backends", "/v1/projects", "/"):
        client.get(path)
    module_id = lookups(client)
    job = jobs(client, module_id)
    comparisons(client, job)
    planted = client.post("/v1/references", reference("activate-vtune-planted.csv")).id()
    stored = Stored(
        module=module_id,
        job=job,
        reference=planted,
        comparison=client.post("/v1/comparisons", {"job": job, "reference": planted}).id(),
        scorecard=client.post("/v1/scorecards?wait=100", {"module": module_id, "reference": planted}).id(),
        build=builds(client),
    )
    errors(client, stored)
    dashboard(client, stored)
    command_line_clients(client)
    metric_names(client)
    tokens(client, stored)


def server_with_limits_and_no_worker(client: Client) -> None:
    client.post("/v1/modules", module("gemm-bmg-O0.so"))
    client.post("/v1/modules", module("gemm-bmg.zebin.zst"))
    client.post("/v1/references", reference("activate.txt"))
    module_id = client.post("/v1/modules", SMALL).id()
    client.get(f"/v1/modules/{module_id}/resolve?ip=0,1")
    job = client.post("/v1/jobs", {"module": module_id}).id()
    build = client.post("/v1/projects/default/builds?wait=0", SMALL).id()
    client.post("/v1/jobs", {"module": module_id})
    client.get(f"/v1/jobs/{job}/locations")
    get_in_formats(client, f"/v1/builds/{build}", BUILD_FORMATS)
    client.get(f"/builds/{build}")
    client.request("DELETE", f"/v1/jobs/{job}")
    client.request("DELETE", f"/v1/modules/{module_id}")


def record(program: Program) -> dict[str, Outcome]:
    """Runs the whole script against new servers of one executable."""
    transcript = Transcript()
    limits = "--max-upload 100KiB --max-unpacked 100KiB --max-reference 1KiB --max-addresses 3 --max-queue 2"
    try:
        with serve(program, transcript) as client:
            usual_server(client)
        with serve(program, transcript, ["--workers", "0", *limits.split()]) as client:
            server_with_limits_and_no_worker(client)
    except (KeyError, ValueError, OSError, HTTPException) as error:
        last = next(reversed(transcript.outcomes), "the start")
        return transcript.outcomes | {COMPLETION: {"failure": f"{error!r} after {last}"}}
    return transcript.outcomes | {COMPLETION: {}}
