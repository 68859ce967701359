//! The dashboard's pages over plain HTTP.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use reqwest::blocking::multipart::{Form, Part};

use crate::program::{module, testdata};
use crate::server::{Api, Reply, Store, eventually, send};

/// A scorecard then starts no container.
const LOCAL_TOOLS: &[&str] = &["--toolchain", "local"];

fn file(bytes: impl Into<Vec<u8>>) -> Part {
    Part::bytes(bytes.into()).file_name("file")
}

fn form_with(name: &str) -> Form {
    Form::new().file("module", module(name)).unwrap()
}

/// The blocking client fails a streamed body that a refusal cuts short, and drops the reply, so the form is sent whole.
fn submit(request: RequestBuilder, form: Form) -> Reply {
    let (media_type, mut body) = (format!("multipart/form-data; boundary={}", form.boundary()), Vec::new());
    std::io::copy(&mut form.into_reader(), &mut body).unwrap();
    send(request.header("content-type", media_type).header("connection", "close").body(body))
}

fn post(api: &Api, path: &str, form: Form) -> Reply {
    submit(api.request(Method::POST, path), form)
}

#[track_caller]
fn target(reply: Reply) -> String {
    assert_eq!(reply.status, 303, "{}", String::from_utf8_lossy(&reply.body));
    reply.headers["location"].to_str().unwrap().to_owned()
}

#[track_caller]
fn finished(api: &Api, path: &str) -> String {
    eventually("the job ends", || !api.get(path).text().contains("http-equiv=\"refresh\""));
    api.get(path).text().to_owned()
}

#[track_caller]
fn link(page: &str, start: &str) -> String {
    let mut links = page.split("href=\"").skip(1).map(|rest| rest.split('"').next().unwrap());
    links.find(|link| link.starts_with(start)).unwrap_or_else(|| panic!("no {start} in {page}")).replace("&amp;", "&")
}

#[test]
fn markup_and_quotes_in_names_stay_text_on_every_page() {
    let store = Store::sqlite();
    let server = store.serve(LOCAL_TOOLS);
    // The kernel and its file get names of the same length, so that the module stays whole.
    let mut zebin = std::fs::read(module("gemm-bmg.zebin")).unwrap();
    for (old, new) in [("Activate", "<x>K\"'&k"), ("gemm.cpp", "<x>F.cpp")] {
        let found: Vec<usize> = memchr::memmem::find_iter(&zebin, old).collect();
        found.into_iter().for_each(|at| zebin[at..at + old.len()].copy_from_slice(new.as_bytes()));
    }
    let reference = std::fs::read_to_string(testdata("references/activate-vtune-planted.csv")).unwrap();
    let (project, kernel) = ("<x>P\"'&/?#%", "<x>K");
    let named = || Form::new().part("module", file(zebin.clone())).text("project", project);
    let form = named().part("reference", file(reference.replace("gemm.cpp", "<x>R.cpp"))).text("kernel", kernel);
    let form = form.text("branch", "<x>B\"").text("commit", "</title><x>C").text("label", "<x>L=\"");
    let build = finished(&server, &target(post(&server, "/builds", form)));
    let page = |path: &str| server.get(path).text().to_owned();
    let (home, comparison) = (page("/"), page(&link(&build, "/comparisons/")));
    let history = link(&home, "/projects/");
    let filtered = format!("{history}?branch={}", utf8_percent_encode("\"><x>Q", NON_ALPHANUMERIC));
    let lookup = post(&server, "/lookup", named().text("kernel", kernel).text("ip", "0x9b0, 16"));
    let scorecard = target(post(&server, "/scorecards", form_with("basic-bmg.zebin").text("project", project)));
    let missing = server.get("/projects/%3Cx%3EM");
    assert_eq!((missing.status, &missing.headers["content-type"]), (404, &"text/html; charset=utf-8".parse().unwrap()));
    assert!(lookup.headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
    for (page, names) in [
        (page(&history), "PBCL"),
        (page(&filtered), "PQ"),
        (page(&link(&comparison, "/jobs/")), "PKFR"),
        (lookup.text().to_owned(), "KF"),
        (page(&scorecard), "P"),
        (String::from_utf8(missing.body).unwrap(), "M"),
        (home, "PBC"),
        (build, "PBCLKF"),
        (comparison, "PKFR"),
    ] {
        assert!(!page.contains("<x>") && !page.contains("\"'&"), "{page}");
        names.chars().for_each(|name| assert!(page.contains(&format!("&lt;x&gt;{name}")), "no {name} in {page}"));
    }
}

#[test]
fn a_token_signs_in_and_a_form_from_another_site_is_refused() {
    let store = Store::sqlite();
    let token = store.token(&["--rights", "admin"]);
    let server = store.serve(LOCAL_TOOLS);
    assert_eq!(target(server.get("/")), "/login");
    let sign_in = |token: &str, origin: &str| {
        send(server.request(Method::POST, "/login").header("origin", origin).body(format!("token={token}")))
    };
    for (refused, status) in [(sign_in("wrong", &server.url), 401), (sign_in(&token, "https://other.example"), 403)] {
        assert_eq!((refused.status, refused.headers.get("set-cookie")), (status, None));
    }
    assert_eq!(target(server.get("/lookup?a=1")), "/login?next=%2Flookup%3Fa%3D1");
    for (next, expected) in [("%2Flookup%3Fa%3D1", "/lookup?a=1"), ("//other.example", "/"), ("/%5Cother.example", "/")]
    {
        assert_eq!(target(sign_in(&format!("{token}&next={next}"), &server.url)), expected);
    }
    let unknown = |path: &str| send(server.with_token(&token).request(Method::GET, path).header("accept", "text/html"));
    assert!(unknown("/nowhere").status == 404 && unknown("/nowhere").body.starts_with(b"<!DOCTYPE"));
    assert_eq!(unknown("/v1/nowhere").problem().0, 404);
    let cookie = format!("dpc_token={token}");
    let set = format!("{cookie}; Path=/; HttpOnly; SameSite=Strict");
    assert_eq!(sign_in(&token, &server.url).headers["set-cookie"], set);
    assert_eq!(sign_in(&token, &server.url.replace("http:", "https:")).headers["set-cookie"], set + "; Secure");

    let signed_in = |method, path: &str| server.request(method, path).header("cookie", &cookie);
    let upload = |origin: &str| {
        submit(signed_in(Method::POST, "/builds").header("origin", origin), form_with("basic-bmg.zebin"))
    };
    assert_eq!(upload("https://other.example").problem(), (403, "foreign_origin".into()));
    let home = send(signed_in(Method::GET, "/"));
    assert!(home.text().contains("Sign out") && home.text().contains("There are no projects yet"));
    assert!(home.text().contains(&format!("{}/v1/projects/my-project/builds", server.url)));
    assert!(target(upload(&server.url)).starts_with("/builds/"));
    let signed_out = send(signed_in(Method::POST, "/logout"));
    assert_eq!(signed_out.headers["set-cookie"], "dpc_token=; Path=/; HttpOnly; SameSite=Strict; Max-Age=0");
}

#[test]
fn a_limited_token_reaches_no_page_of_another_project() {
    let store = Store::sqlite();
    let tokens = [&["--rights", "admin"][..], &["--rights", "admin", "--project", "own"], &["--rights", "read"]];
    let (tokens, server) = (tokens.map(|args| store.token(args)), store.serve(LOCAL_TOOLS));
    let [admin, limited, reader] = tokens.map(|token| server.with_token(&token));
    let secret = |name| form_with(name).text("project", "secret");
    let reference = || Form::new().file("reference", testdata("references/activate-vtune.csv")).unwrap();
    let build = target(post(&admin, "/builds", secret("gemm-bmg.zebin")));
    finished(&admin, &build);
    assert_eq!(target(post(&admin, &format!("{build}/references"), reference())), build);
    let page = finished(&admin, &build);
    let scorecard = target(post(&admin, "/scorecards", secret("basic-bmg.zebin")));

    assert!(reader.get("/").text().contains("secret") && !limited.get("/").text().contains("secret"));
    assert_eq!(limited.get("/projects/secret").status, 403);
    for path in [&build, &link(&page, "/comparisons/"), &link(&page, "/jobs/"), &scorecard] {
        assert_eq!((reader.get(path).status, limited.get(path).status), (200, 404), "{path}");
    }
    let pin = |api: &Api| send(api.request(Method::POST, &build).body("pinned=true")).status;
    assert_eq!([&limited, &reader, &admin].map(pin), [404, 403, 303]);
    assert!(admin.get(&build).text().contains("Unpin") && !reader.get(&build).text().contains("enctype"));
    for path in ["/builds", "/scorecards", "/lookup"] {
        assert_eq!(post(&limited, path, secret("basic-bmg.zebin")).status, 403, "{path}");
    }
    assert_eq!(post(&limited, &format!("{build}/references"), reference()).status, 404);
}

#[test]
fn the_examples_load_once_with_passing_and_failing_builds() {
    let store = Store::sqlite();
    for starts in 1..=2 {
        let server = store.serve(&["--examples"]);
        eventually("the examples load", || store.log().matches("the examples are loaded").count() == starts);
        let history = server.get("/v1/projects/examples/history").json();
        let verdicts: Vec<_> =
            history["items"].as_array().unwrap().iter().rev().map(|build| &build["verdict"]).collect();
        assert_eq!(verdicts, ["pass", "fail", "pass", "fail", "pass", "fail", "pass", "fail"]);
    }
}
