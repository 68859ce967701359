//! Generates shell completions and the manual page from the command line's definition.

use std::io::Write;

use clap::{Arg, Command};
use clap_mangen::Man;
use dpc_core::Result;

use super::ExitStatus;

pub fn completions(shell: clap_complete::Shell, mut command: Command) -> Result<ExitStatus> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, env!("CARGO_PKG_NAME"), &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitStatus::Done)
}

/// Prints a single manual page, with a section for the options of each subcommand.
pub fn page(mut command: Command) -> Result<ExitStatus> {
    command = command.disable_help_subcommand(true);
    command.build();
    let mut roff = Vec::new();
    Man::new(command.clone()).render(&mut roff)?;
    // clap_mangen refers to each subcommand as a page, `dwarf-parser-check-NAME(1)`. No such pages exist, so only the
    // name is kept.
    let mut page = String::from_utf8_lossy(&roff).replace("\ndwarf\\-parser\\-check\\-", "\n").replace("(1)\n", "\n");
    for subcommand in command.get_subcommands() {
        add_options(&mut page, subcommand, "")?;
    }
    std::io::stdout().write_all(page.as_bytes())?;
    Ok(ExitStatus::Done)
}

/// Appends a section for a subcommand's options, and then one for each of its own subcommands.
fn add_options(page: &mut String, command: &Command, parent: &str) -> Result<()> {
    let name = format!("{parent} {}", command.get_name().to_uppercase());
    if command.get_arguments().any(|argument| argument.get_id() != "help") {
        let own = command.clone().mut_args(hide_if_shared);
        let mut options = Vec::new();
        Man::new(own).render_options_section(&mut options)?;
        *page += &String::from_utf8_lossy(&options).replace(".SH OPTIONS", &format!(".SH \"OPTIONS OF{name}\""));
    }
    for subcommand in command.get_subcommands() {
        add_options(page, subcommand, &name)?;
    }
    Ok(())
}

/// Hides a flag that is in a group with its own heading. Those groups are described once, with the main command.
fn hide_if_shared(flag: Arg) -> Arg {
    if flag.get_help_heading().is_some() { flag.hide(true) } else { flag }
}
