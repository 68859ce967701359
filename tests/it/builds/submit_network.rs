//! `submit` on a network that stalls or redirects.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use crate::support::assertions::assert_contains;
use crate::support::corpus::module;
use crate::support::program::{BINARY, run_command};
use crate::support::proxy::{Network, Proxy};
use crate::support::store::Store;

fn submit_error(server: &str, flags: &[&str]) -> String {
    let mut command = Command::new(BINARY);
    command.args(["submit", &module("basic-bmg.zebin"), "--server", server, "--project", "p"]).args(flags);
    let output = run_command(command.env_clear());
    assert_eq!(output.status, 2, "{}", output.stdout);
    output.stderr
}

#[test]
fn the_time_out_covers_a_stalled_connection() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let proxy = Proxy::before(&server.url);
    proxy.set(Network::Stalled);
    assert_contains(&submit_error(&proxy.url, &["--timeout", "1s"]), "did not take the build within 1s");
}

#[test]
fn a_redirection_is_reported_with_its_target() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let old_url = format!("http://{}", listener.local_addr().unwrap());
    let new_url = server.url.clone();
    std::thread::spawn(move || {
        for mut connection in listener.incoming().flatten() {
            let mut request_line = String::new();
            BufReader::new(&connection).read_line(&mut request_line).unwrap();
            let path = request_line.split(' ').nth(1).unwrap();
            write!(connection, "HTTP/1.1 301 Moved\r\nLocation: {new_url}{path}\r\nContent-Length: 0\r\n\r\n").unwrap();
            let _ = std::io::copy(&mut connection, &mut std::io::sink());
        }
    });
    assert_contains(&submit_error(&old_url, &[]), &format!("redirects to {}; if that is your server", server.url));
}
