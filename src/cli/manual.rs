//! Shell completions and the manual page, both made from the command line's definition.

use std::io::Write;

use clap::Command;
use clap_mangen::Man;

use super::Outcome;
use crate::error::Result;

pub fn completions(shell: clap_complete::Shell, mut command: Command) -> Result<Outcome> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, env!("CARGO_PKG_NAME"), &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(Outcome::Done)
}

/// One page, with a section for the options of each subcommand.
pub fn page(mut command: Command) -> Result<Outcome> {
    command.build();
    let mut page = Vec::new();
    Man::new(command.clone()).render(&mut page)?;
    for subcommand in command.get_subcommands().filter(|subcommand| subcommand.get_arguments().next().is_some()) {
        let mut options = Vec::new();
        Man::new(subcommand.clone()).render_options_section(&mut options)?;
        let heading = format!(".SH \"OPTIONS OF {}\"", subcommand.get_name().to_uppercase());
        page.extend(String::from_utf8_lossy(&options).replace(".SH OPTIONS", &heading).bytes());
    }
    std::io::stdout().write_all(&page)?;
    Ok(Outcome::Done)
}
