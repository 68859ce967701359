//! Signing in with a token, which a cookie then carries.

use reqwest::Method;
use reqwest::blocking::RequestBuilder;

use crate::support::assertions::{assert_contains, assert_starts_with};
use crate::support::http::{Reply, module_form, send, send_form};
use crate::support::pages::LOCAL_TOOLS;
use crate::support::store::{Server, Store};

/// A server that needs a token, and an admin's token for it.
struct Site {
    server: Server,
    token: String,
    _store: Store,
}

impl Site {
    fn start() -> Self {
        let store = Store::sqlite();
        let token = store.create_token(&["--rights", "admin"]);
        Self { server: store.serve(LOCAL_TOOLS), token, _store: store }
    }

    /// Posts the sign-in form from a page at `origin`.
    fn sign_in(&self, origin: &str, form: String) -> Reply {
        send(self.server.request(Method::POST, "/login").header("origin", origin).body(form))
    }

    fn request_with_cookie(&self, method: Method, path: &str) -> RequestBuilder {
        self.server.request(method, path).header("cookie", format!("dpc_token={}", self.token))
    }
}

#[test]
fn a_visitor_without_a_token_is_sent_to_sign_in() {
    let site = Site::start();
    assert_eq!(site.server.get("/").redirection(), "/login");
    assert_eq!(site.server.get("/lookup?a=1").redirection(), "/login?next=%2Flookup%3Fa%3D1");
}

#[test]
fn a_wrong_token_or_a_form_from_another_site_gets_no_cookie() {
    let site = Site::start();
    let wrong_token = site.sign_in(&site.server.url, "token=wrong".into());
    let other_site = site.sign_in("https://other.example", format!("token={}", site.token));
    for (reply, status) in [(wrong_token, 401), (other_site, 403)] {
        reply.assert_status(status);
        assert_eq!(reply.headers.get("set-cookie"), None);
    }
}

#[test]
fn signing_in_leads_on_only_to_a_page_of_this_site() {
    let site = Site::start();
    for (next, target) in [("%2Flookup%3Fa%3D1", "/lookup?a=1"), ("//other.example", "/"), ("/%5Cother.example", "/")] {
        let reply = site.sign_in(&site.server.url, format!("token={}&next={next}", site.token));
        assert_eq!(reply.redirection(), target, "{next}");
    }
}

#[test]
fn the_cookie_is_strict_and_is_secure_behind_https() {
    let site = Site::start();
    let form = format!("token={}", site.token);
    let cookie = format!("dpc_token={}; Path=/; HttpOnly; SameSite=Strict", site.token);
    assert_eq!(site.sign_in(&site.server.url, form.clone()).header("set-cookie"), cookie);
    let https_origin = site.server.url.replace("http:", "https:");
    assert_eq!(site.sign_in(&https_origin, form).header("set-cookie"), format!("{cookie}; Secure"));
}

#[test]
fn an_empty_home_page_shows_how_to_send_a_build() {
    let site = Site::start();
    let home = send(site.request_with_cookie(Method::GET, "/"));
    assert_contains(home.text(), "Sign out");
    assert_contains(home.text(), "There are no projects yet");
    assert_contains(home.text(), &format!("{}/v1/projects/my-project/builds", site.server.url));
}

#[test]
fn an_upload_from_another_site_is_refused_despite_the_cookie() {
    let site = Site::start();
    let upload_from = |origin: &str| {
        let request = site.request_with_cookie(Method::POST, "/builds").header("origin", origin);
        send_form(request, module_form("basic-bmg.zebin"))
    };
    upload_from("https://other.example").assert_problem(403, "foreign_origin");
    assert_contains(send(site.request_with_cookie(Method::GET, "/")).text(), "There are no projects yet");
    assert_starts_with(&upload_from(&site.server.url).redirection(), "/builds/");
}

#[test]
fn signing_out_clears_the_cookie() {
    let site = Site::start();
    let reply = send(site.request_with_cookie(Method::POST, "/logout"));
    assert_eq!(reply.header("set-cookie"), "dpc_token=; Path=/; HttpOnly; SameSite=Strict; Max-Age=0");
}

#[test]
fn a_browser_gets_an_html_404_outside_the_api_only() {
    let site = Site::start();
    let api = site.server.with_token(&site.token);
    let get_as_browser = |path: &str| send(api.request(Method::GET, path).header("accept", "text/html"));
    let page = get_as_browser("/nowhere");
    page.assert_status(404);
    assert_starts_with(&page.any_text(), "<!DOCTYPE");
    get_as_browser("/v1/nowhere").assert_problem_status(404);
}
