//! One request, sent by every way there is.

use serde_json::{Value, json};

use crate::support::corpus::module;
use crate::support::http::Api;
use crate::support::program::run;
use crate::support::store::Store;

/// The same request in each front end's spelling.
struct Case {
    module: &'static str,
    flags: &'static [&'static str],
    query: &'static str,
    body: Value,
    /// Whether a build's stored locations can answer it, which takes the project's rules as they are.
    fits_a_build: bool,
}

fn cases() -> Vec<Case> {
    vec![
        Case {
            module: "gemm-bmg.so",
            flags: &["--kernel", "Activate", "--ip", "0x9b0", "17", "0xffffff"],
            query: "kernel=Activate&ip=0x9b0,17,0xffffff",
            body: json!({"kernel": "Activate", "ips": ["0x9b0", 17, "0xffffff"]}),
            fits_a_build: true,
        },
        // Its kernels call shared functions, and have more instructions than one piece of a streamed reply.
        Case {
            module: "gemm-bmg-O0.so",
            flags: &["--all-ips"],
            query: "all_ips=true",
            body: json!({}),
            fits_a_build: true,
        },
        Case {
            module: "gemm-mixed.so",
            flags: &["--all-ips", "--exclude", "include", "--path-map", "/home/ci/app=src"],
            query: "all_ips=true&exclude=include&path_map=/home/ci/app=src",
            body: json!({"excludes": ["include"], "path_maps": [{"from": "/home/ci/app", "to": "src"}]}),
            fits_a_build: false,
        },
        Case {
            module: "basic-fat.ar",
            flags: &["--image", "1", "--address-space", "file", "--ip", "0", "0x400"],
            query: "image=1&address_space=file&ip=0&ip=0x400",
            body: json!({"image": 1, "address_space": "file", "ips": [0, 1024]}),
            fits_a_build: true,
        },
        Case {
            module: "gemm-bmg.zebin",
            flags: &["--kernel", "Activate", "--kernel-base", "0x8000", "--ip", "0x89b0", "0x10"],
            query: "kernel=Activate&kernel_base=0x8000&ip=0x89b0,0x10",
            body: json!({"kernel": "Activate", "kernel_base": "0x8000", "ips": ["0x89b0", "0x10"]}),
            fits_a_build: true,
        },
    ]
}

#[track_caller]
fn assert_same_text(found: &str, expected: &str, what: &str) {
    let difference = found.lines().zip(expected.lines()).enumerate().find(|(_, (found, expected))| found != expected);
    assert_eq!(difference, None, "{what}: the line's index, then its text there and on the command line");
    assert_eq!(found.len(), expected.len(), "{what}");
}

fn assert_all_agree(server: &Api, case: &Case) {
    let path = module(case.module);
    let stored = format!("/v1/modules/{}/resolve", server.upload(case.module));
    let job = server.run_job(case.module, case.body.clone());
    let build = format!("/v1/projects/{}/resolve", case.module);
    server.submit_build(case.module, "commit=1", case.module);

    for format in ["text", "json", "ndjson", "csv"] {
        let expected = run(&[&["--dwarf-file", &path, "--ranges", "--format", format], case.flags].concat()).ok();
        let style = format!("ranges=true&format={format}");
        let query = format!("{}&{style}", case.query);
        let mut replies = vec![
            ("a stored module", server.get(&format!("{stored}?{query}"))),
            ("a JSON body", server.post(&format!("{stored}?{style}"), case.body.clone())),
            ("an upload", server.post_file(&format!("/v1/resolve?{query}"), &path)),
        ];
        if case.fits_a_build {
            replies.push(("a build", server.get(&format!("{build}?{query}"))));
        }
        if format == "json" {
            let document: Value = serde_json::from_str(&expected).unwrap();
            let pages = server.all_pages(&format!("/v1/jobs/{job}/locations?ranges=true&limit=500"));
            assert!(document["locations"] == Value::from(pages), "a job's pages for {}", case.module);
            assert_eq!(server.wait_for_job(&job)["diagnostics"], document["diagnostics"], "{}", case.module);
        } else {
            replies.push(("a job", server.get(&format!("/v1/jobs/{job}/locations?{style}"))));
        }
        for (way, reply) in replies {
            assert_same_text(reply.text(), &expected, &format!("{way}, for {} as {format}", case.module));
        }
    }
}

#[test]
fn the_command_line_the_routes_and_a_job_give_the_same_bytes() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    for case in cases() {
        assert_all_agree(&server, &case);
    }
}

#[test]
fn long_text_has_one_heading_for_each_kernel() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let route = format!("/v1/modules/{}", server.upload("gemm-bmg-O0.so"));
    let kernels = server.get(&route).json()["kernels"].as_array().unwrap().clone();
    assert!(kernels.iter().any(|kernel| kernel["instructions"].as_u64() > Some(1024)), "no kernel fills a piece");

    let reply = server.get(&format!("{route}/resolve?all_ips=true&format=text"));
    let headings = reply.text().lines().filter(|line| !line.is_empty() && !line.starts_with(' '));
    assert_eq!(headings.count(), kernels.len());
}
