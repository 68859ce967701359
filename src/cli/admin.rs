//! Runs the commands that work on the store directly: tokens, backup, verification and clean-up.

use std::path::PathBuf;
use std::time::Duration;

use dpc_analysis::grid::Grid;
use dpc_core::{Error, Result};

use super::store_args::StoreArgs;
use super::{ExitStatus, block_on, choices, output};
use crate::access::Rights;
use crate::ids::Project;
use crate::service::STALE_FOR;
use crate::store::{Damage, NewToken, OpenMode, Retention, Store};

#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Make a token and print it, once. From then on every request needs one
    Create {
        /// Says whose it is
        #[arg(long, default_value = "")]
        name: String,
        /// What it allows
        #[arg(long, value_parser = choices::rights(), default_value = "write")]
        rights: Rights,
        /// Limit it to this project; repeat for several [default: all]
        #[arg(long, value_name = "NAME")]
        project: Vec<Project>,
        #[command(flatten)]
        location: StoreArgs,
    },
    /// List the tokens, without their secrets
    List {
        #[command(flatten)]
        location: StoreArgs,
    },
    /// Make a token stop working
    Revoke {
        /// Its id, or a name, which stands for every token that has it
        #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
        token: String,
        #[command(flatten)]
        location: StoreArgs,
    },
}

#[derive(clap::Args)]
pub struct BackupArgs {
    /// A new folder, which a server can then use as its data folder
    #[arg(long, short, value_name = "FOLDER")]
    output: PathBuf,
    #[command(flatten)]
    location: StoreArgs,
}

#[derive(clap::Args)]
pub struct CleanArgs {
    /// Free modules and locations that are unused for this long, such as 90d
    #[arg(long, env = "DPC_RETENTION", value_name = "TIME", value_parser = super::units::parse_age)]
    retention: Duration,
    /// Also free the last builds of branches that got none in that time, and unused references
    #[arg(long, env = "DPC_RETENTION_ALL", value_parser = clap::builder::BoolishValueParser::new())]
    retention_all: bool,
    #[command(flatten)]
    location: StoreArgs,
}

#[derive(clap::Args)]
pub struct VerifyArgs {
    #[command(flatten)]
    location: StoreArgs,
}

/// Opens the store, runs `work`, and closes the store again even if that fails.
fn with_store<T>(args: &StoreArgs, mode: OpenMode, work: impl AsyncFnOnce(&Store) -> Result<T>) -> Result<T> {
    let location = &args.location();
    block_on(async {
        if mode == OpenMode::CreateIfMissing
            && let Some(file) = location.missing_file()
        {
            output::to_stderr(&format!(
                "making a new store at {}; a server must be started with the same one\n",
                file.display()
            ));
        }
        let store = Store::open(location, mode).await?;
        let result = work(&store).await;
        store.close().await;
        result
    })
}

/// Waits until the caches of running servers have expired, so that they all act on a change to the tokens.
async fn wait_for_server_caches() {
    tokio::time::sleep(2 * STALE_FOR).await;
}

pub fn token(command: TokenCommand) -> Result<ExitStatus> {
    match command {
        TokenCommand::Create { name, rights, project, location } => {
            with_store(&location, OpenMode::CreateIfMissing, async |store| {
                create_token(store, &name, rights, &project).await
            })
        }
        TokenCommand::List { location } => with_store(&location, OpenMode::Existing, list_tokens),
        TokenCommand::Revoke { token, location } => {
            with_store(&location, OpenMode::Existing, async |store| revoke_tokens(store, &token).await)
        }
    }?;
    Ok(ExitStatus::Done)
}

async fn create_token(store: &Store, name: &str, rights: Rights, projects: &[Project]) -> Result<()> {
    let NewToken { id, secret } = store.add_token(name, rights, projects).await?;
    wait_for_server_caches().await;
    output::to_stderr(&format!("token {id} has {} rights; its secret is not shown again\n", rights.as_str()));
    output::print(&format!("{secret}\n"))
}

async fn list_tokens(store: &Store) -> Result<()> {
    let mut grid = Grid::new(["id", "name", "rights", "projects", "created", "revoked"]);
    for token in store.tokens().await? {
        let names: Vec<&str> = token.projects.iter().map(|project| &**project).collect();
        let projects = if names.is_empty() { "(all)".into() } else { names.join(", ") };
        let revoked = token.revoked_at.map(String::from).unwrap_or_default();
        grid.row([
            token.id.to_string(),
            token.name,
            token.rights.as_str().into(),
            projects,
            token.created_at.into(),
            revoked,
        ]);
    }
    output::print(&grid.text())
}

async fn revoke_tokens(store: &Store, id_or_name: &str) -> Result<()> {
    let count = store.revoke_tokens(id_or_name).await?;
    if count == 0 {
        return Err(Error::not_found("no token has that id or name; `token list` shows them"));
    }
    wait_for_server_caches().await;
    output::to_stderr(&format!("tokens revoked: {count}\n"));
    Ok(())
}

pub fn backup(args: BackupArgs) -> Result<ExitStatus> {
    let lost = with_store(&args.location, OpenMode::Unmigrated, async |store| store.back_up(&args.output).await)?;
    if lost.is_empty() {
        return Ok(ExitStatus::Done);
    }
    report_damage(&lost, "The backup has everything but these, which the store has lost. Upload them again.")
}

pub fn verify(args: VerifyArgs) -> Result<ExitStatus> {
    let found = with_store(&args.location, OpenMode::Existing, Store::verify)?;
    if found.damage.is_empty() {
        output::print(&format!("checked {} files and jobs: all are whole\n", found.checked))?;
        return Ok(ExitStatus::Done);
    }
    let advice = "Upload each file again, which replaces it. For anything else, restore a backup.";
    report_damage(&found.damage, &format!("Checked {} files and jobs. {advice}", found.checked))
}

fn report_damage(damage: &[Damage], closing_line: &str) -> Result<ExitStatus> {
    let mut grid = Grid::new(["fault", "what", "project", "id"]);
    for Damage { kind, project, id, fault } in damage {
        grid.row([fault.clone(), (*kind).into(), project.clone(), id.clone()]);
    }
    output::ignore_closed_reader(output::print(&format!("{}\n{closing_line}\n", grid.text())))?;
    Ok(ExitStatus::GateFailed)
}

pub fn clean(args: CleanArgs) -> Result<ExitStatus> {
    let retention = Retention { age: args.retention, frees_all: args.retention_all };
    let freed = with_store(&args.location, OpenMode::Existing, async |store| store.clean_up(Some(retention)).await)?;
    let mut report = format!("freed the locations of {} jobs, and {} modules\n", freed.jobs, freed.modules);
    if retention.frees_all {
        report += &format!("freed {} references\n", freed.references);
    }
    output::print(&report).map(|()| ExitStatus::Done)
}
