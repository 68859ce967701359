//! The dashboard in a real browser, through WebDriver.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use reqwest::Method;
use serde_json::{Value, json};

use crate::program::{module, testdata};
use crate::server::{Api, Process, Store, try_send};

struct Browser {
    session: Api,
    _driver: Process,
}

impl Browser {
    fn start() -> Self {
        let mut driver = Process(Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(driver.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', ""))).unwrap();
        let url = format!("http://127.0.0.1:{port}/session");
        let args = ["--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking"];
        let wanted = json!({"goog:chromeOptions": {"args": args}, "timeouts": {"implicit": 120_000}});
        let made = Api::at(&url).post("", json!({"capabilities": {"alwaysMatch": wanted}})).json();
        Self { session: Api::at(&format!("{url}/{}", made["value"]["sessionId"].as_str().unwrap())), _driver: driver }
    }

    #[track_caller]
    fn call(&self, path: &str, body: Value) -> Value {
        self.session.post(path, body).json()["value"].take()
    }

    /// Waits for the element, and gives its address.
    #[track_caller]
    fn find(&self, selector: &str) -> String {
        let found = self.call("/element", json!({"using": "css selector", "value": selector}));
        format!("/element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    #[track_caller]
    fn click(&self, selector: &str) {
        self.call(&format!("{}/click", self.find(selector)), json!({}));
    }

    #[track_caller]
    fn fill(&self, selector: &str, text: &str) {
        self.call(&format!("{}/value", self.find(selector)), json!({"text": text}));
    }

    #[track_caller]
    fn text(&self, selector: &str) -> String {
        self.session.get(&format!("{}/text", self.find(selector))).json()["value"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn holds(&self, condition: &str) {
        let value = self.call("/execute/sync", json!({"script": format!("return {condition}"), "args": []}));
        assert_eq!(value, true, "{condition}");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = try_send(self.session.request(Method::DELETE, ""));
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn an_upload_leads_to_a_chart_a_mismatch_and_its_listing() {
    let store = Store::sqlite();
    let token = store.token(&["--rights", "write"]);
    let (server, browser) = (store.serve(&[]), Browser::start());
    browser.call("/url", json!({"url": server.url}));
    browser.fill("[name=token]", &token);
    browser.click("main button");
    browser.fill("#upload [name=module]", &module("gemm-bmg.zebin"));
    browser.fill("#upload [name=reference]", &testdata("references/activate-vtune-planted.csv"));
    browser.fill("#upload [name=commit]", "4f2a9c1");
    browser.click("#upload button");
    browser.find("[aria-label=Gates]");

    browser.click(".trail a[href='/projects/default']");
    browser.click("[aria-label='Agreement over time'] .pass");
    browser.find("[aria-label=Gates]");
    assert_eq!(browser.text("h1"), "Build 4f2a9c1");
    browser.click("[aria-label=Comparisons] a");
    browser.click("option[value=line_mismatch]");
    browser.click("main form button");
    browser.find("option[value=line_mismatch][selected]");
    let offset = browser.text("[aria-label=Addresses] .flagged a");
    browser.click("[aria-label=Addresses] .flagged a");

    let number = |text: &str| u32::from_str_radix(text.trim_start_matches("0x"), 16).unwrap();
    assert_eq!(number(&browser.text("#at .offset")), number(&offset));
    assert!(browser.text("#at .mismatch").contains("the reference says"));
    assert!(browser.text("[aria-label='Hot lines'] tbody th").starts_with("gemm.cpp:"));
    browser.holds("(top => top >= 0 && top < innerHeight)(document.getElementById('at').getBoundingClientRect().top)");

    // This module has a kernel with a very long name.
    let build = server.with_token(&token).build("long", "", "paths-bmg.zebin");
    browser.call("/window/rect", json!({"width": 400, "height": 800}));
    browser.call("/url", json!({"url": format!("{}/builds/{}", server.url, build["id"].as_str().unwrap())}));
    let fits = "document.documentElement.scrollWidth <= innerWidth";
    browser.holds(fits);
    browser.click("[aria-label=Kernels] a:has([title])");
    browser.find(".listing");
    browser.holds(fits);
}
