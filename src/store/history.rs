//! A project's builds, newest first. Each filter has an index that ends in the build's id, so a page costs the same
//! however many builds there are.

use dpc_analysis::build::{Figures, Metrics};
use dpc_core::Result;
use dpc_core::module::SHARED_FUNCTIONS;

use super::builds::{build_row, kernel_key};
use super::sql::{SqlRow, Value, bind_all, values};
use super::{BuildRow, Store};
use crate::access::ReadPermit;
use crate::ids::Time;

#[derive(Clone, Debug, Default)]
pub struct HistoryFilter {
    pub branch: Option<String>,
    /// In any spelling. With a kernel or a device, the figures are those of the kernels that fit.
    pub kernel: Option<String>,
    pub device: Option<String>,
    pub backend: Option<String>,
    /// Each as `name=value`.
    pub labels: Vec<String>,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

/// A condition on `builds`, whose project is `$1`.
pub fn has_label(values: &mut Vec<Value>, label: &str) -> String {
    let label = bind_all(values, [label]);
    format!(
        " AND EXISTS (SELECT 1 FROM build_labels l WHERE l.project = $1 AND l.label = {label} AND l.build = builds.id)"
    )
}

impl HistoryFilter {
    /// Conditions on `build_kernels k`; empty if there are none.
    fn kernels(&self, values: &mut Vec<Value>) -> String {
        let parts = [
            ("kernel_key", self.kernel.as_deref().map(kernel_key)),
            ("device", self.device.as_deref().map(str::to_lowercase)),
        ];
        parts
            .into_iter()
            .filter_map(|(column, value)| Some(format!(" AND k.{column} = {}", bind_all(values, [value?]))))
            .collect()
    }
}

impl Store {
    /// Checked builds from before an id.
    pub async fn history(
        &self,
        permit: &ReadPermit,
        filter: &HistoryFilter,
        before: &str,
        limit: usize,
    ) -> Result<Vec<BuildRow>> {
        let project = permit.project();
        let until = filter.until.map_or_else(|| before.to_owned(), |until| until.first_id().min(before.to_owned()));
        let mut values = values![project, until, filter.since.map(Time::first_id).unwrap_or_default(), limit];
        let kernels = filter.kernels(&mut values);
        // The narrowest index leads: a rare kernel or label would otherwise cost a walk over all builds.
        let (from, id, labels) = match filter.labels.split_first() {
            _ if !kernels.is_empty() => (
                format!("build_kernels k CROSS JOIN builds WHERE builds.id = k.build AND k.project = $1{kernels}"),
                "k.build",
                &filter.labels[..],
            ),
            Some((first, rest)) => {
                let label = bind_all(&mut values, [first]);
                (
                    format!(
                        "build_labels k CROSS JOIN builds WHERE builds.id = k.build AND k.project = $1 AND k.label = {label}"
                    ),
                    "k.build",
                    rest,
                )
            }
            None => ("builds WHERE project = $1".to_owned(), "id", &[][..]),
        };
        let mut conditions: String = labels.iter().map(|label| has_label(&mut values, label)).collect();
        for (column, value) in [("branch", &filter.branch), ("backend", &filter.backend)] {
            conditions
                .extend(value.as_ref().map(|value| format!(" AND {column} = {}", bind_all(&mut values, [value]))));
        }
        let sql = format!(
            "SELECT * FROM builds WHERE id IN (SELECT DISTINCT {id} FROM {from} AND {id} < $2 AND {id} >= $3 \
             AND verdict IS NOT NULL{conditions} ORDER BY {id} DESC LIMIT $4) ORDER BY id DESC"
        );
        let mut builds: Vec<BuildRow> =
            self.db.read(&sql, values).await?.iter().map(build_row).collect::<Result<_>>()?;
        if !kernels.is_empty() && !builds.is_empty() {
            self.narrow(&mut builds, filter).await?;
        }
        Ok(builds)
    }

    /// The names of the kernels in the latest builds.
    pub async fn recent_kernels(&self, permit: &ReadPermit) -> Result<Vec<String>> {
        let project = permit.project();
        let sql = "SELECT DISTINCT kernel FROM build_kernels \
            WHERE build IN (SELECT id FROM builds WHERE project = $1 ORDER BY id DESC LIMIT 20)";
        self.db.read(sql, values![project]).await?.iter().map(|row| row.get("kernel")).collect()
    }

    async fn narrow(&self, builds: &mut [BuildRow], filter: &HistoryFilter) -> Result<()> {
        let counts = ["instructions", "with_line", "with_user_line", "user_lines", "reference_with_line", "matched"];
        let sums = counts.map(|column| format!("CAST(SUM({column}) AS BIGINT) AS {column}")).join(", ");
        let mut values = values![SHARED_FUNCTIONS];
        let sql = format!(
            "SELECT build, COUNT(NULLIF(kernel, $1)) AS kernels, {sums}, SUM(weight) AS weight, SUM(matched_weight) AS matched_weight \
             FROM build_kernels k WHERE build IN ({}){} GROUP BY build",
            bind_all(&mut values, builds.iter().map(|build| &build.id)),
            filter.kernels(&mut values)
        );
        for row in self.db.read(&sql, values).await? {
            let id = row.parse("build")?;
            let build = builds.binary_search_by(|build| build.id.cmp(&id).reverse()).ok();
            if let Some((_, metrics)) = build.and_then(|index| builds[index].outcome.as_mut()) {
                *metrics = summed(&row, metrics.warnings)?;
            }
        }
        Ok(())
    }
}

fn summed(row: &SqlRow, warnings: u64) -> Result<Metrics> {
    let figures = Figures {
        instructions: row.count("instructions")?,
        with_line: row.count("with_line")?,
        with_user_line: row.count("with_user_line")?,
        user_lines: row.count("user_lines")?,
        reference_with_line: row.count("reference_with_line")?,
        matched: row.count("matched")?,
        weight: row.get("weight")?,
        matched_weight: row.get("matched_weight")?,
    };
    Ok(Metrics {
        kernels: row.count("kernels")?,
        instructions: figures.instructions,
        line_coverage: figures.line_coverage(),
        user_attribution: figures.user_attribution(),
        user_lines: figures.user_lines,
        agreement: figures.agreement(),
        weighted_agreement: figures.weighted_agreement(),
        warnings,
    })
}
