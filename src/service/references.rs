//! Stored references and sample files.

use bytes::Bytes;
use dpc_analysis::alignment::AlignOptions;
use dpc_analysis::reference::{self, Reference};
use dpc_core::module::disk;
use dpc_core::{Code, Diagnostic, Error, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Service;
use crate::store::{Blob, ContentId, Project, from_json, to_json};

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Reference)]
pub struct ReferenceView {
    /// The SHA-256 of its bytes, or of that and `kernel` where one was given.
    pub id: ContentId,
    pub project: Project,
    #[schema(example = "vtune_csv")]
    pub format: String,
    pub rows: u64,
    /// The kernel that its rows are for, where the file itself names none.
    pub kernel: Option<String>,
    /// Its columns of counts, which a comparison can use as `weight`.
    pub weights: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
}

pub struct LoadedReference {
    pub view: ReferenceView,
    pub bytes: Bytes,
    pub reference: Reference,
}

impl LoadedReference {
    /// `options`, with the kernel that the file was stored with unless they name one.
    pub fn options(&self, options: &AlignOptions) -> AlignOptions {
        let kernel =
            if options.kernel.is_empty() { self.view.kernel.iter().cloned().collect() } else { options.kernel.clone() };
        AlignOptions { kernel, ..options.clone() }
    }
}

impl Service {
    pub(super) async fn read_reference(
        &self,
        project: &Project,
        blob: &Blob,
        kernel: Option<String>,
    ) -> Result<LoadedReference> {
        if blob.size > self.limits.reference {
            let message = format!(
                "a reference may have {} bytes; export fewer kernels, or raise --max-reference",
                self.limits.reference
            );
            return Err(Error::too_large(Code::UploadTooLarge, message));
        }
        let bytes = disk::map(blob.file(), &self.scratch)?;
        let reference = self.compute(|| reference::parse(&bytes)).await?;
        let view = ReferenceView {
            id: kernel.as_deref().map_or_else(|| blob.id.clone(), |kernel| ContentId::of_parts([&*blob.id, kernel])),
            project: project.clone(),
            format: reference.format.into(),
            rows: reference.rows.len() as u64,
            kernel,
            weights: reference.weight_names(),
            diagnostics: reference.diagnostics.clone(),
        };
        Ok(LoadedReference { view, bytes, reference })
    }

    pub(super) async fn keep_reference(&self, view: &ReferenceView, blob: Blob) -> Result<()> {
        self.store.add_reference(&view.project, &view.id, blob, &to_json(view)?).await
    }

    pub async fn add_reference(&self, project: &Project, blob: Blob, kernel: Option<String>) -> Result<ReferenceView> {
        let view = self.read_reference(project, &blob, kernel).await?.view;
        self.keep_reference(&view, blob).await?;
        Ok(view)
    }

    /// With its blob's id.
    pub async fn reference(&self, project: &Project, id: &ContentId) -> Result<(ReferenceView, ContentId)> {
        let missing = || {
            Error::not_found(format!("project `{project}` has no reference {id}; upload it with POST /v1/references"))
        };
        let (blob, description) = self.store.reference(project, id).await?.ok_or_else(missing)?;
        Ok((from_json(&description)?, blob))
    }

    pub async fn reference_content(&self, project: &Project, id: &ContentId) -> Result<std::fs::File> {
        self.store.open_blob(&self.reference(project, id).await?.1).await
    }

    pub(super) async fn load_reference(&self, project: &Project, id: &ContentId) -> Result<LoadedReference> {
        let (view, blob) = self.reference(project, id).await?;
        let bytes = disk::map(&self.store.open_blob(&blob).await?, &self.scratch)?;
        Ok(LoadedReference { reference: self.compute(|| reference::parse(&bytes)).await?, view, bytes })
    }
}
