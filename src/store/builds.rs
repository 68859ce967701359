//! Builds, their verdicts and their baselines.

use std::collections::BTreeMap;

use dpc_analysis::build::{KernelDigest, Metrics, Verdict};
use dpc_core::table::names;
use dpc_core::{Code, Error, Result};

use super::sql::{SqlRow, Tx, bind_all, from_json, to_json, values};
use super::{CarriedReference, JobStatus, NewComparison, NewJob, Store, comparisons, jobs, references};
use crate::access::{Access, AdminPermit, ReadPermit, WritePermit};
use crate::ids::{BuildId, ContentId, Project, Time};

pub type Labels = BTreeMap<String, String>;

pub struct NewBuild<'a> {
    pub job: NewJob,
    pub commit: &'a str,
    pub branch: &'a str,
    pub labels: &'a Labels,
    pub request_key: ContentId,
}

pub struct SubmittedBuild {
    pub id: BuildId,
    /// False where the same request made this build before.
    pub is_new: bool,
}

/// The large parts of a checked build, both packed.
pub struct BuildDetails {
    pub report: Vec<u8>,
    pub digest: Vec<u8>,
}

#[derive(Clone)]
pub struct BuildRow {
    pub id: BuildId,
    pub project: Project,
    pub commit: String,
    pub branch: String,
    pub labels: Labels,
    pub backend: String,
    pub created_at: Time,
    /// Both are set once the build has been checked.
    pub outcome: Option<(Verdict, Metrics)>,
    pub accepted: bool,
    pub pinned: bool,
    pub baseline: Option<BuildId>,
}

/// What checking a build found. `report` and `digest` are packed.
pub struct BuildOutcome {
    pub verdict: Verdict,
    pub metrics: Metrics,
    pub baseline: Option<BuildId>,
    pub kernels: Vec<KernelDigest>,
    pub report: Vec<u8>,
    pub digest: Vec<u8>,
    pub comparisons: Vec<NewComparison>,
    pub carried: Vec<CarriedReference>,
}

/// Which builds are meant. The latest that fits is taken.
#[derive(Default)]
pub struct BuildKey<'a> {
    /// Only builds that passed or were accepted.
    pub good: bool,
    pub branch: Option<&'a str>,
    /// A commit's id, or at least its first seven hex digits.
    pub commit: Option<&'a str>,
    pub labels: Vec<String>,
    pub before: Option<&'a str>,
}

/// Stored, so a change to it, or to the demangler's output, needs a migration.
pub fn kernel_key(name: &str) -> String {
    ContentId::of_parts([&*names::spelling_key(name)]).short().into()
}

pub fn build_row(row: &SqlRow) -> Result<BuildRow> {
    let outcome = || {
        let metrics = Metrics {
            kernels: row.count("kernels")?,
            instructions: row.count("instructions")?,
            line_coverage: row.get("line_coverage")?,
            user_attribution: row.get("user_attribution")?,
            user_lines: row.count("user_lines")?,
            agreement: row.get("agreement")?,
            weighted_agreement: row.get("weighted_agreement")?,
            warnings: row.count("warnings")?,
        };
        Ok::<_, Error>((row.variant("verdict")?, metrics))
    };
    Ok(BuildRow {
        id: row.parse("id")?,
        project: row.parse("project")?,
        commit: row.get("commit_id")?,
        branch: row.get("branch")?,
        labels: from_json(&row.get::<String>("labels")?)?,
        backend: row.get("backend")?,
        created_at: Time(row.get("created_at")?),
        outcome: row.get::<Option<String>>("verdict")?.map(|_| outcome()).transpose()?,
        accepted: row.count("accepted")? == 1,
        pinned: row.count("pinned")? == 1,
        baseline: row.get::<Option<String>>("baseline")?.map(BuildId::try_from).transpose()?,
    })
}

pub async fn record(tx: &mut Tx, project: &Project, id: &BuildId, outcome: &BuildOutcome) -> Result<()> {
    let BuildOutcome { verdict, metrics: m, baseline, .. } = outcome;
    let sql = "UPDATE builds SET verdict = $2, is_good = CASE WHEN accepted = 1 THEN 1 ELSE $3 END, baseline = $4, kernels = $5, \
        instructions = $6, line_coverage = $7, user_attribution = $8, user_lines = $9, agreement = $10, \
        weighted_agreement = $11, warnings = $12 WHERE id = $1";
    let mut values =
        values![id, verdict.as_str(), *verdict == Verdict::Pass, baseline.as_deref(), m.kernels, m.instructions];
    values.extend(values![
        m.line_coverage,
        m.user_attribution,
        m.user_lines,
        m.agreement,
        m.weighted_agreement,
        m.warnings
    ]);
    tx.run(sql, values).await?;
    let conflict = "ON CONFLICT (build) DO UPDATE SET report = excluded.report, digest = excluded.digest";
    tx.insert(
        "build_details (build, report, digest)",
        vec![values![id, outcome.report.clone(), outcome.digest.clone()]],
        conflict,
    )
    .await?;
    tx.run("DELETE FROM build_kernels WHERE build = $1", values![id]).await?;
    let kernel = |(ordinal, KernelDigest { name, device, figures: f, .. }): (usize, &KernelDigest)| {
        let mut row = values![id, ordinal, project, name, kernel_key(name), device, f.instructions, f.with_line];
        row.extend(values![
            f.with_user_line,
            f.user_lines,
            f.reference_with_line,
            f.matched,
            f.weight,
            f.matched_weight
        ]);
        row
    };
    let into = "build_kernels (build, ordinal, project, kernel, kernel_key, device, instructions, with_line, with_user_line, \
        user_lines, reference_with_line, matched, weight, matched_weight)";
    tx.insert(into, outcome.kernels.iter().enumerate().map(kernel).collect(), "").await?;
    for comparison in &outcome.comparisons {
        comparisons::insert(tx, project, comparison).await?;
    }
    references::carry(tx, project, id, &outcome.carried).await
}

impl Store {
    /// Queues a build, unless the same request made one before.
    pub async fn add_build(&self, permit: &WritePermit, new: &NewBuild<'_>, max_queue: u64) -> Result<SubmittedBuild> {
        let project = permit.project();
        let id = &new.job.id;
        loop {
            let sql = "SELECT b.id, j.status FROM builds b JOIN jobs j ON j.id = b.id WHERE b.project = $1 AND b.request_key = $2";
            if let Some(row) = self.db.one(sql, values![project, &new.request_key]).await? {
                let earlier: BuildId = row.parse("id")?;
                if !matches!(row.variant("status")?, JobStatus::Failed | JobStatus::Cancelled) {
                    return Ok(SubmittedBuild { id: earlier, is_new: false });
                }
                // It never got a verdict, so this is its next try.
                let sql = "UPDATE jobs SET status = 'queued', attempts = 0, error = NULL, finished_at = NULL, freed_at = NULL \
                    WHERE id = $1 AND status IN ('failed', 'cancelled')";
                self.db.write(sql, values![&earlier]).await?;
                self.announce().await;
                return Ok(SubmittedBuild { id: earlier, is_new: false });
            }
            let mut tx = self.db.begin().await?;
            jobs::insert(&mut tx, project, &new.job, max_queue).await?;
            let sql = "INSERT INTO builds (id, project, commit_id, branch, labels, backend, request_key, created_at) \
                VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING RETURNING id";
            let values = values![
                id,
                project,
                new.commit,
                new.branch,
                to_json(new.labels)?,
                &new.job.backend,
                &new.request_key,
                id.time()
            ];
            if !tx.run(sql, values).await?.is_empty() {
                let labels = new.labels.iter().map(|(name, value)| values![project, format!("{name}={value}"), id]);
                tx.insert("build_labels (project, label, build)", labels.collect(), "ON CONFLICT DO NOTHING").await?;
                tx.commit().await?;
                self.announce().await;
                return Ok(SubmittedBuild { id: id.build(), is_new: true });
            }
        }
    }

    /// Another project's build is as good as absent.
    pub async fn build(&self, access: &Access, id: &BuildId) -> Result<Option<BuildRow>> {
        let row = self.db.one("SELECT * FROM builds WHERE id = $1", values![id]).await?;
        let build = row.as_ref().map(build_row).transpose()?;
        Ok(build.filter(|build| access.reaches(&build.project)))
    }

    /// `None` until the build has been checked.
    pub async fn build_details(&self, permit: &ReadPermit, id: &BuildId) -> Result<Option<BuildDetails>> {
        let sql = "SELECT report, digest FROM build_details WHERE build = $1 \
            AND EXISTS (SELECT 1 FROM builds WHERE id = $1 AND project = $2)";
        let row = self.db.one(sql, values![id, permit.project()]).await?;
        row.map(|row| Ok(BuildDetails { report: row.get("report")?, digest: row.get("digest")? })).transpose()
    }

    /// The latest checked build that fits.
    pub async fn latest_build(&self, permit: &ReadPermit, key: &BuildKey<'_>) -> Result<Option<BuildRow>> {
        let project = permit.project();
        let exact = self.latest_of_commit(project, key, key.commit).await?;
        let is_short_id = |text: &&str| text.len() >= 7 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let Some(start) = key.commit.filter(is_short_id).filter(|_| exact.is_none()) else { return Ok(exact) };
        let sql =
            "SELECT DISTINCT commit_id FROM builds WHERE project = $1 AND commit_id > $2 AND commit_id < $3 LIMIT 2";
        match &self.db.read(sql, values![project, start, format!("{start}~")]).await?[..] {
            [] => Ok(None),
            [only] => self.latest_of_commit(project, key, Some(&only.get::<String>("commit_id")?)).await,
            _ => Err(Error::unusable(
                Code::AmbiguousCommit,
                format!("several commits start with `{start}`; give more of it"),
            )),
        }
    }

    async fn latest_of_commit(
        &self,
        project: &Project,
        key: &BuildKey<'_>,
        commit: Option<&str>,
    ) -> Result<Option<BuildRow>> {
        let mut values = values![project, key.before.unwrap_or("~")];
        let mut sql = "SELECT * FROM builds WHERE project = $1 AND id < $2 AND ".to_owned();
        sql += if key.good { "is_good = 1" } else { "verdict IS NOT NULL" };
        sql.extend(key.branch.map(|branch| format!(" AND branch = {}", bind_all(&mut values, [branch]))));
        sql.extend(commit.map(|commit| format!(" AND commit_id = {}", bind_all(&mut values, [commit]))));
        sql.extend(key.labels.iter().map(|label| super::history::has_label(&mut values, label)));
        self.db.one(&(sql + " ORDER BY id DESC LIMIT 1"), values).await?.as_ref().map(build_row).transpose()
    }

    /// Replaces a checked build's outcome, unless its digest is no longer `previous`. Says whether it did.
    pub async fn revise_build(
        &self,
        permit: &WritePermit,
        id: &BuildId,
        previous: Vec<u8>,
        outcome: &BuildOutcome,
    ) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let sql = "SELECT build FROM build_details WHERE build = $1 AND digest = $2 \
            AND EXISTS (SELECT 1 FROM builds WHERE id = $1 AND project = $3) FOR_UPDATE";
        if tx.run(sql, values![id, previous, permit.project()]).await?.is_empty() {
            return Ok(false);
        }
        record(&mut tx, permit.project(), id, outcome).await?;
        tx.commit().await.map(|()| true)
    }

    pub async fn mark_build(&self, permit: &AdminPermit, id: &BuildId, accepted: bool, pinned: bool) -> Result<()> {
        let sql = "UPDATE builds SET accepted = $2, pinned = $3, \
            is_good = CASE WHEN verdict = 'pass' OR (verdict IS NOT NULL AND $2 = 1) THEN 1 ELSE 0 END \
            WHERE id = $1 AND project = $4";
        self.db.write(sql, values![id, accepted, pinned, permit.project()]).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_stored_keys_of_kernels_stay_as_they_are() {
        let names = ["_ZTS6submitILi8ELb0EE", "_ZTSZ3runRN4sycl3_V15queueEPKfS4_PfiEUlNS0_7nd_itemILi1EEEE0_"];
        assert_eq!(names.map(super::kernel_key), ["dd0a0c143dd91cbf3a481e78", "03191badd28101bdf6dc8687"]);
    }
}
