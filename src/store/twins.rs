//! Finds debug twins: modules that have the same kernels as another module, with debug info.

use std::collections::BTreeSet;

use dpc_core::Result;

use super::Store;
use super::sql::{bind, values};
use crate::access::ReadPermit;
use crate::ids::{ContentId, Project, Time};

const IDENTITIES_PER_QUERY: usize = 200;

/// Selects the modules of the builds of commit `$2` that have a wanted kernel.
const MODULES_OF_COMMIT: &str = "SELECT 1 AS rank, k.created_at, k.module \
    FROM builds b CROSS JOIN job_modules j CROSS JOIN module_kernels k \
    WHERE b.project = $1 AND b.commit_id = $2 AND j.job = b.id AND k.project = $1 AND k.module = j.module \
    AND k.identity IN (SELECT identity FROM wanted)";

/// Selects, for each wanted kernel, the latest module that has it.
const LATEST_MODULES: &str = "SELECT CAST(0 AS BIGINT), created_at, id FROM modules WHERE project = $1 AND id IN (\
    SELECT (\
        SELECT module FROM module_kernels k WHERE k.project = $1 AND k.identity = wanted.identity \
        ORDER BY k.created_at DESC, k.module DESC LIMIT 1\
    ) FROM wanted)";

/// Candidates are compared field by field, and the greatest is the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TwinCandidate {
    is_of_commit: bool,
    created_at: Time,
    module: ContentId,
}

impl Store {
    /// Lists modules in which these kernels have debug info. Those of `commit`'s builds come first, then the latest.
    pub async fn twins(
        &self,
        permit: &ReadPermit,
        identities: &[String],
        commit: Option<&str>,
    ) -> Result<Vec<ContentId>> {
        let mut candidates = BTreeSet::new();
        for batch in identities.chunks(IDENTITIES_PER_QUERY) {
            candidates.extend(self.twin_candidates(permit.project(), batch, commit).await?);
        }
        let mut seen = BTreeSet::new();
        let mut best_first = Vec::new();
        for candidate in candidates.into_iter().rev() {
            if seen.insert(candidate.module.clone()) {
                best_first.push(candidate.module);
            }
        }
        Ok(best_first)
    }

    async fn twin_candidates(
        &self,
        project: &Project,
        identities: &[String],
        commit: Option<&str>,
    ) -> Result<Vec<TwinCandidate>> {
        let mut values = values![project, commit];
        let mut wanted_rows = Vec::new();
        for identity in identities {
            wanted_rows.push(format!("({})", bind(&mut values, identity)));
        }
        let wanted = wanted_rows.join(", ");
        let sql = format!("WITH wanted (identity) AS (VALUES {wanted}) {MODULES_OF_COMMIT} UNION {LATEST_MODULES}");

        let mut candidates = Vec::new();
        for row in self.db.read(&sql, values).await? {
            candidates.push(TwinCandidate {
                is_of_commit: row.count("rank")? == 1,
                created_at: Time(row.get("created_at")?),
                module: row.parse("module")?,
            });
        }
        Ok(candidates)
    }
}
