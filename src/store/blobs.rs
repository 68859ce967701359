//! Tracks which blobs are in use, and deletes the others.
//!
//! A module or reference file that uses a blob is a link to it. A hold protects a blob that has no link yet.
//!
//! An upload takes a hold on the blob's row, writes the bytes, and then swaps the hold for a link.
//! A deletion locks that row, checks that there is no link or hold, and removes the bytes before it commits.
//! So neither can undo the other.

use dpc_core::Result;

use super::sql::{Tx, values};
use super::{Blob, Store, StoredFile};
use crate::ids::ContentId;

/// A hold expires after this long, in case its process has died.
const HOLD_MS: i64 = 6 * 3600 * 1000;
/// The condition that a row of `blobs` has neither a link nor a hold.
const UNUSED: &str = "NOT EXISTS (SELECT 1 FROM modules WHERE modules.id = blobs.id) \
    AND NOT EXISTS (SELECT 1 FROM reference_files WHERE blob = blobs.id) \
    AND NOT EXISTS (SELECT 1 FROM blob_holds WHERE blob = blobs.id AND expires_at > NOW_MS)";

const RELEASE_HOLD: &str = "DELETE FROM blob_holds WHERE blob = $1 AND holder = $2";

/// Proof that a blob is in the store and cannot be deleted yet.
pub(super) struct BlobHold {
    pub blob: ContentId,
    holder: String,
}

impl BlobHold {
    /// Call this in the transaction that adds the link.
    pub async fn release(&self, tx: &mut Tx) -> Result<()> {
        tx.run(RELEASE_HOLD, values![&self.blob, &self.holder]).await?;
        Ok(())
    }
}

impl Store {
    /// Starts to flush a blob that is about to be stored, so that storing it need not wait for the disk.
    pub fn start_saving(&self, blob: &Blob) -> impl Future<Output = ()> + use<> {
        // The system reports a failed flush once to each handle.
        // Flushing through a second handle means that storing the blob still sees the failure.
        let second_handle = blob.file.reopen().ok().filter(|_| self.blobs.will_need_flush(&blob.id));
        let flushing = tokio::task::spawn_blocking(|| second_handle.map(|file| file.sync_all()));
        async { drop(flushing.await) }
    }

    /// Stores a blob's bytes under a hold, which the caller swaps for a link.
    pub(super) async fn put_blob(&self, blob: Blob) -> Result<BlobHold> {
        let hold = BlobHold { blob: blob.id.clone(), holder: uuid::Uuid::now_v7().to_string() };
        let mut tx = self.db.begin().await?;
        let on_conflict = "ON CONFLICT (id) DO UPDATE SET size = excluded.size";
        tx.insert("blobs (id, size)", vec![values![&blob.id, blob.size]], on_conflict).await?;
        let sql = "INSERT INTO blob_holds (blob, holder, expires_at) VALUES ($1, $2, NOW_MS + $3)";
        tx.run(sql, values![&blob.id, &hold.holder, HOLD_MS]).await?;
        tx.commit().await?;
        if let Err(error) = self.blobs.put(blob).await {
            // If this fails too, the hold expires.
            let _ = self.db.write(RELEASE_HOLD, values![&hold.blob, &hold.holder]).await;
            return Err(error);
        }
        Ok(hold)
    }

    /// Opens a blob as a local file. The caller has checked that its project may read it.
    pub(super) async fn open_blob(&self, id: &ContentId) -> Result<StoredFile> {
        self.blobs.get(id, &self.scratch_dir()).await
    }

    /// Deletes a blob if nothing links to it or holds it.
    pub(super) async fn delete_blob_if_unused(&self, id: &ContentId) -> Result<()> {
        let mut tx = self.db.begin().await?;
        // The check is a statement of its own, so that it sees whatever committed while this one waited for the lock.
        tx.run("SELECT id FROM blobs WHERE id = $1 FOR_UPDATE", values![id]).await?;
        let sql = format!("DELETE FROM blobs WHERE id = $1 AND {UNUSED} RETURNING id");
        let deleted = tx.run(&sql, values![id]).await?;
        if !deleted.is_empty() {
            self.blobs.delete(id).await?;
        }
        tx.commit().await
    }

    /// Deletes the unused blobs that retention and failed uploads left behind.
    pub(super) async fn delete_unused_blobs(&self) -> Result<()> {
        self.db.write("DELETE FROM blob_holds WHERE expires_at <= NOW_MS", values![]).await?;
        for row in self.db.read(&format!("SELECT id FROM blobs WHERE {UNUSED}"), values![]).await? {
            self.delete_blob_if_unused(&row.parse("id")?).await?;
        }
        Ok(())
    }
}
