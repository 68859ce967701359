//! The bundled example builds.

use std::sync::Arc;
use std::time::Duration;

use dpc_core::Result;

use super::Service;
use super::access::Access;
use super::builds::Submission;
use super::jobs::Asking;
use crate::store::{Blob, Project};

const PROJECT: &str = "examples";
const WAIT: Duration = Duration::from_secs(600);

static PLAIN: &[u8] = include_bytes!("../../samples/gemm-bmg.zebin.zst");
static DWARF5: &[u8] = include_bytes!("../../samples/gemm-dwarf5-relative.bin.zst");
static INSERTED: &[u8] = include_bytes!("../../samples/gemm-inserted-kernel.bin.zst");
static MIXED: &[u8] = include_bytes!("../../samples/gemm-mixed.bin.zst");
static UNOPTIMIZED: &[u8] = include_bytes!("../../samples/gemm-bmg-O0.bin.zst");
static RELEASE: &[u8] = include_bytes!("../../samples/gemm-release.bin.zst");
static PROFILE: &[u8] = include_bytes!("../../samples/activate-vtune.csv");
static PLANTED: &[u8] = include_bytes!("../../samples/activate-vtune-planted.csv");

struct Example {
    /// It stands in for the commit.
    name: &'static str,
    branch: &'static str,
    module: &'static [u8],
    reference: Option<&'static [u8]>,
}

static EXAMPLES: [Example; 8] = [
    Example { name: "first-build", branch: "main", module: PLAIN, reference: None },
    Example { name: "no-debug-info", branch: "release", module: RELEASE, reference: None },
    Example { name: "profiled", branch: "main", module: PLAIN, reference: Some(PROFILE) },
    Example { name: "one-file-no-g", branch: "negate", module: MIXED, reference: None },
    Example { name: "dwarf-5", branch: "main", module: DWARF5, reference: None },
    Example { name: "built-with-O0", branch: "debugging", module: UNOPTIMIZED, reference: None },
    Example { name: "new-kernel", branch: "main", module: INSERTED, reference: None },
    Example { name: "planted-errors", branch: "profiling", module: PLAIN, reference: Some(PLANTED) },
];

impl Service {
    /// Repeating this adds nothing, since a repeated submission makes no second build.
    pub async fn load_examples(self: Arc<Self>) {
        match self.submit_examples().await {
            Ok(()) => tracing::info!(project = PROJECT, "the examples are loaded"),
            Err(error) => tracing::error!(error = error.message, "the examples could not be loaded"),
        }
    }

    async fn submit_examples(&self) -> Result<()> {
        let project: Project = PROJECT.parse()?;
        let mut is_profiled = false;
        for Example { name, branch, module, reference } in &EXAMPLES {
            is_profiled |= reference.is_some();
            let submission = Submission {
                project: project.clone(),
                commit: (*name).into(),
                branch: Some((*branch).into()),
                labels: is_profiled.then(|| ("reference".into(), "synthetic".into())).into_iter().collect(),
                baseline: None,
                asking: Asking::default(),
                modules: vec![self.blob_of(module)?],
                references: reference.iter().map(|bytes| self.blob_of(bytes)).collect::<Result<_>>()?,
            };
            // Each is checked before the next is sent, since it may be that one's baseline.
            let (id, _) = self.submit(submission).await?;
            self.build(&Access::reader_of(project.clone()), &id, WAIT).await?;
        }
        Ok(())
    }

    fn blob_of(&self, bytes: &[u8]) -> Result<Blob> {
        let mut upload = self.store.upload()?;
        upload.append(bytes)?;
        upload.finish()
    }
}
