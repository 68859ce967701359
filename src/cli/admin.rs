//! Runs the commands that work on the store directly: tokens, backup and clean-up.

use std::path::PathBuf;
use std::time::Duration;

use dpc_analysis::grid::Grid;
use dpc_core::{Error, Result};

use super::store_args::StoreArgs;
use super::{ExitStatus, block_on, choices, output};
use crate::access::Rights;
use crate::ids::Project;
use crate::service::STALE_FOR;
use crate::store::{NewToken, OpenMode, Store};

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
    #[command(flatten)]
    location: StoreArgs,
}

/// Opens the store, runs `work`, and closes the store again even if that fails.
fn with_store(args: &StoreArgs, mode: OpenMode, work: impl AsyncFnOnce(&Store) -> Result<()>) -> Result<ExitStatus> {
    let location = &args.location();
    block_on(async {
        if mode == OpenMode::CreateIfMissing
            && let Some(file) = location.missing_file()
        {
            eprintln!("making a new store at {}; a server must be started with the same one", file.display());
        }
        let store = Store::open(location, mode).await?;
        let result = work(&store).await;
        store.close().await;
        result.map(|()| ExitStatus::Done)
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
    }
}

async fn create_token(store: &Store, name: &str, rights: Rights, projects: &[Project]) -> Result<()> {
    let NewToken { id, secret } = store.add_token(name, rights, projects).await?;
    wait_for_server_caches().await;
    eprintln!("token {id} has {} rights; its secret is not shown again", rights.as_str());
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
    eprintln!("tokens revoked: {count}");
    Ok(())
}

pub fn backup(args: BackupArgs) -> Result<ExitStatus> {
    with_store(&args.location, OpenMode::Unmigrated, async |store| store.back_up(&args.output).await)
}

pub fn clean(args: CleanArgs) -> Result<ExitStatus> {
    with_store(&args.location, OpenMode::Existing, async |store| {
        let freed = store.clean_up(Some(args.retention)).await?;
        output::print(&format!("freed the locations of {} jobs, and {} modules\n", freed.jobs, freed.modules))
    })
}
