//! An S3 server (SeaweedFS) that belongs to one test, which may stop it.

use std::process::{Command, Stdio};

use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;

use super::assertions::eventually;
use super::http::{Api, send, try_send};
use super::process::{Process, free_port};

/// The ports that SeaweedFS listens on besides that of its S3 API.
const INTERNAL_PORT_FLAGS: [&str; 8] = [
    "-s3.port.grpc",
    "-master.port",
    "-master.port.grpc",
    "-volume.port",
    "-volume.port.grpc",
    "-filer.port",
    "-filer.port.grpc",
    "-s3.port.iceberg",
];

pub struct S3 {
    process: Option<Process>,
    folder: TempDir,
    pub url: String,
    /// Kept so that the server comes back on the same ports.
    port_flags: Vec<String>,
}

impl S3 {
    pub fn start() -> Self {
        let port = free_port();
        let mut port_flags = vec![format!("-s3.port={port}")];
        port_flags.extend(INTERNAL_PORT_FLAGS.map(|flag| format!("{flag}={}", free_port())));

        // The product signs its requests; the test's own probes do not.
        let identities = json!({"identities": [
            {"name": "anonymous", "actions": ["Admin"]},
            {
                "name": "dpc",
                "actions": ["Read", "Write", "List"],
                "credentials": [{"accessKey": "dpc", "secretKey": "test"}],
            },
        ]});
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("s3.json"), identities.to_string()).unwrap();

        let mut server = Self { process: None, folder, url: format!("http://127.0.0.1:{port}"), port_flags };
        server.resume();
        server
    }

    pub fn resume(&mut self) {
        let mut command = Command::new("weed");
        command
            .args(["server", "-s3", "-s3.config=s3.json", "-dir=."])
            .args(["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.peers=none", "-master.volumeSizeLimitMB=64"])
            .args(["-volume.max=20", "-volume.minFreeSpace=0", "-volume.preStopSeconds=0"])
            .args(&self.port_flags)
            .current_dir(self.folder.path())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        self.process = Some(Process::spawn(&mut command));

        let api = Api::at(&self.url);
        eventually("the S3 server takes objects", || {
            // Creating the bucket fails while the server starts, and once the bucket exists.
            let _ = try_send(api.request(Method::PUT, "/modules"));
            let probe = try_send(api.request(Method::PUT, "/modules/probe").body(vec![1; 4096]));
            probe.is_ok_and(|reply| reply.status == 200)
        });
    }

    pub fn halt(&mut self) {
        self.process = None;
    }

    /// How many objects the product has stored.
    pub fn object_count(&self) -> usize {
        Api::at(&self.url).get("/modules?list-type=2&prefix=dpc/").text().matches("<Key>").count()
    }

    /// How many multipart uploads were started, and neither completed nor aborted.
    pub fn open_upload_count(&self) -> usize {
        Api::at(&self.url).get("/modules?uploads").text().matches("<UploadId>").count()
    }

    /// Puts other bytes in the place of a stored module.
    pub fn overwrite(&self, id: &str, bytes: Vec<u8>) {
        let path = format!("/modules/dpc/{}/{id}", &id[..2]);
        send(Api::at(&self.url).request(Method::PUT, &path).body(bytes)).assert_status(200);
    }

    /// The environment variables that make the product use this server.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        Self::env_at(&self.url)
    }

    /// The same for a proxy before it.
    pub fn env_at(url: &str) -> Vec<(&'static str, String)> {
        vec![
            ("DPC_BLOB_URL", "s3://modules/dpc".into()),
            ("AWS_ALLOW_HTTP", "true".into()),
            ("AWS_ACCESS_KEY_ID", "dpc".into()),
            ("AWS_SECRET_ACCESS_KEY", "test".into()),
            ("AWS_ENDPOINT", url.into()),
        ]
    }
}
