//! The service works through PgBouncer with session pooling.

use std::fs::{self, Permissions};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use crate::support::assertions::eventually;
use crate::support::postgres::NOBODY;
use crate::support::process::{Process, free_port};
use crate::support::store::Store;

/// Starts PgBouncer before the store's database, and points the store at it.
fn put_pgbouncer_before(store: &mut Store) -> Process {
    let mut url = reqwest::Url::parse(store.postgres_url.as_ref().unwrap()).unwrap();
    let port = free_port();
    let settings = format!(
        "[databases]\n* = host={} port={} user={}\n\
         [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
         auth_type = any\npool_mode = session\ndefault_pool_size = 30\n",
        url.host_str().unwrap(),
        url.port().unwrap_or(5432),
        url.username(),
    );
    fs::write(store.path("pgbouncer.ini"), settings).unwrap();
    fs::set_permissions(store.folder.path(), Permissions::from_mode(0o755)).unwrap();
    let mut command = Command::new("pgbouncer");
    if rustix::process::getuid().is_root() {
        command.uid(NOBODY);
    }
    let process = Process::spawn(command.arg(store.path("pgbouncer.ini")).stderr(Stdio::null()));
    eventually("PgBouncer listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    url.set_host(Some("127.0.0.1")).unwrap();
    url.set_port(Some(port)).unwrap();
    store.postgres_url = Some(url.into());
    process
}

#[test]
#[ignore = "needs Postgres and pgbouncer"]
fn a_server_and_a_worker_check_a_build_through_it() {
    let mut store = Store::postgres();
    let _pgbouncer = put_pgbouncer_before(&mut store);
    let server = store.serve(&["--workers", "0"]);
    let _worker = store.spawn(&["worker"]);
    let build = server.submit_build("p", "commit=1", "gemm-bmg.so");
    server.assert_job_has_expected_locations(build["id"].as_str().unwrap(), "gemm-bmg.so");
    assert_eq!(server.get("/v1/projects/p/history").json()["items"][0]["metrics"], build["metrics"]);
}
