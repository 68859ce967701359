//! Projects and their settings.

use dpc_analysis::build::GateSettings;
use dpc_core::source::{OriginRule, PathMap, SourceRules};
use dpc_core::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Service;
use super::access::Access;
use super::builds::BuildSummary;
use super::page::{Page, Paging};
use crate::store::{BuildKey, Labels, Project, from_json, to_json};

/// Every rule is tried on every file.
const MAX_RULES: usize = 1000;

/// Whatever is left out has its default.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Its latest passing build is the baseline.
    #[schema(example = "main")]
    pub default_branch: String,
    /// Names of labels that a baseline must share with the build, such as `flags` in a build matrix.
    pub baseline_labels: Vec<String>,
    /// Folders of the user's own code, as the build saw them.
    pub project_roots: Vec<String>,
    /// Folders or patterns that are not the user's.
    pub excludes: Vec<String>,
    pub origin_rules: Vec<OriginRule>,
    pub path_maps: Vec<PathMap>,
    pub gates: GateSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            default_branch: "main".into(),
            baseline_labels: Vec::new(),
            project_roots: Vec::new(),
            excludes: Vec::new(),
            origin_rules: Vec::new(),
            path_maps: Vec::new(),
            gates: GateSettings::default(),
        }
    }
}

impl Settings {
    /// Those of a build's labels that its baseline must share, each as `name=value`.
    pub fn matrix(&self, labels: &Labels) -> Vec<String> {
        self.baseline_labels.iter().filter_map(|name| Some(format!("{name}={}", labels.get(name)?))).collect()
    }

    pub fn rules(&self) -> SourceRules {
        let Self { project_roots, excludes, origin_rules, path_maps, .. } = self.clone();
        SourceRules { project_roots, excludes, origin_rules, path_maps }
    }
}

pub fn check_rules(rules: &SourceRules) -> Result<()> {
    let maps = rules.path_maps.iter().flat_map(|map| [&map.from, &map.to]);
    let own = rules.origin_rules.iter().map(|rule| &rule.pattern);
    let texts: Vec<&String> = rules.project_roots.iter().chain(&rules.excludes).chain(own).chain(maps).collect();
    if texts.len() > MAX_RULES || texts.iter().any(|text| text.len() > 1024) {
        let message = format!("give at most {MAX_RULES} roots, rules and maps, of up to 1024 bytes each");
        return Err(Error::too_large(Code::TooManyRules, message));
    }
    Ok(())
}

#[derive(Serialize, ToSchema)]
pub struct ProjectSummary {
    pub name: Project,
    pub default_branch: String,
    /// The latest checked build of the default branch, or else of any.
    pub latest_build: Option<BuildSummary>,
}

impl Service {
    /// The defaults, for a project that does not exist yet.
    pub async fn settings(&self, project: &Project) -> Result<Settings> {
        self.store.settings(project).await?.map_or_else(|| Ok(Settings::default()), |json| from_json(&json))
    }

    pub async fn set_settings(&self, project: &Project, settings: &Settings) -> Result<()> {
        settings.gates.validate()?;
        check_rules(&settings.rules())?;
        self.store.set_settings(project, &to_json(settings)?).await?;
        self.cache.links.invalidate_all();
        Ok(())
    }

    pub async fn require_project(&self, project: &Project) -> Result<()> {
        let missing = || Error::not_found(format!("there is no project `{project}`; it exists from its first upload"));
        self.store.settings(project).await?.map(drop).ok_or_else(missing)
    }

    pub async fn projects(&self, access: &Access, paging: &Paging) -> Result<Page<ProjectSummary>> {
        let (limit, after) = (paging.limit()?, paging.cursor.as_deref().unwrap_or(""));
        let mut items = Vec::new();
        for name in self.store.projects(access.projects(), after, limit + 1).await? {
            let default_branch = self.settings(&name).await?.default_branch;
            let on_default = BuildKey { branch: Some(&default_branch), ..BuildKey::default() };
            let latest = match self.store.latest_build(&name, &on_default).await? {
                None => self.store.latest_build(&name, &BuildKey::default()).await?,
                found => found,
            };
            items.push(ProjectSummary { name, default_branch, latest_build: latest.and_then(BuildSummary::of) });
        }
        Ok(Page::cut(items, limit, |last| last.name.to_string()))
    }
}
