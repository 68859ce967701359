//! Stores references and sample files, and reads them back.

use std::fs::File;
use std::sync::Arc;

use dpc_analysis::alignment::AlignOptions;
use dpc_analysis::reference::{self, Reference};
use dpc_core::module::disk;
use dpc_core::{Code, Diagnostic, Error, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::context::Context;
use crate::access::{ReadPermit, WritePermit};
use crate::ids::{ContentId, Project};
use crate::store::{Blob, from_json, to_json};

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
    pub reference: Reference,
}

impl LoadedReference {
    /// `options`, with the kernel that the file was stored with unless they name one.
    pub fn align_options(&self, options: &AlignOptions) -> AlignOptions {
        let kernel =
            if options.kernel.is_empty() { self.view.kernel.iter().cloned().collect() } else { options.kernel.clone() };
        AlignOptions { kernel, ..options.clone() }
    }
}

#[derive(Clone)]
pub struct References {
    context: Arc<Context>,
}

impl References {
    pub(super) fn new(context: &Arc<Context>) -> Self {
        Self { context: context.clone() }
    }

    /// `kernel` is the one that the rows are for, where the file names none.
    pub async fn add(&self, permit: &WritePermit, blob: Blob, kernel: Option<String>) -> Result<ReferenceView> {
        let view = self.parse_upload(permit, &blob, kernel).await?.view;
        self.store(permit, &view, blob).await?;
        Ok(view)
    }

    pub async fn get(&self, permit: &ReadPermit, id: &ContentId) -> Result<ReferenceView> {
        let description = self.context.store.reference(permit, id).await?;
        from_json(&description.ok_or_else(|| no_reference(permit, id))?)
    }

    /// The bytes as they were sent.
    pub async fn content(&self, permit: &ReadPermit, id: &ContentId) -> Result<File> {
        self.context.store.open_reference(permit, id).await?.ok_or_else(|| no_reference(permit, id))
    }

    pub(super) async fn load(&self, permit: &ReadPermit, id: &ContentId) -> Result<LoadedReference> {
        let view = self.get(permit, id).await?;
        let reference = self.parse(&self.content(permit, id).await?).await?;
        Ok(LoadedReference { view, reference })
    }

    /// Parses an upload without storing it.
    pub(super) async fn parse_upload(
        &self,
        permit: &ReadPermit,
        blob: &Blob,
        kernel: Option<String>,
    ) -> Result<LoadedReference> {
        let limit = self.context.limits.reference_bytes;
        if blob.size > limit {
            let message = format!("a reference may have {limit} bytes; export fewer kernels, or raise --max-reference");
            return Err(Error::too_large(Code::UploadTooLarge, message));
        }
        let reference = self.parse(blob.file()).await?;
        let view = ReferenceView {
            id: kernel.as_deref().map_or_else(|| blob.id.clone(), |kernel| ContentId::of_parts([&*blob.id, kernel])),
            project: permit.project().clone(),
            format: reference.format.into(),
            rows: reference.rows.len() as u64,
            kernel,
            weights: reference.weight_names(),
            diagnostics: reference.diagnostics.clone(),
        };
        Ok(LoadedReference { view, reference })
    }

    /// Stores an upload that [`Self::parse_upload`] described.
    pub(super) async fn store(&self, permit: &WritePermit, view: &ReferenceView, blob: Blob) -> Result<()> {
        self.context.store.add_reference(permit, &view.id, blob, &to_json(view)?).await
    }

    async fn parse(&self, file: &File) -> Result<Reference> {
        let bytes = disk::map(file, &self.context.scratch)?;
        self.context.cpu.for_request(|| reference::parse(&bytes)).await
    }
}

fn no_reference(permit: &ReadPermit, id: &ContentId) -> Error {
    let project = permit.project();
    Error::not_found(format!("project `{project}` has no reference {id}; upload it with POST /v1/references"))
}
