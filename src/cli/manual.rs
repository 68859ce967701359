//! Shell completions and the manual page, both made from the command line's definition.

use std::io::Write;

use clap::Command;
use clap_mangen::Man;
use dpc_core::Result;

use super::ExitStatus;

pub fn completions(shell: clap_complete::Shell, mut command: Command) -> Result<ExitStatus> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, env!("CARGO_PKG_NAME"), &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitStatus::Done)
}

/// One page, with a section for the options of each subcommand.
pub fn page(mut command: Command) -> Result<ExitStatus> {
    command = command.disable_help_subcommand(true);
    command.build();
    let mut page = Vec::new();
    Man::new(command.clone()).render(&mut page)?;
    // The library names a page for each subcommand, and there is only this one.
    let mut page = String::from_utf8_lossy(&page).replace("\ndwarf\\-parser\\-check\\-", "\n").replace("(1)\n", "\n");
    for subcommand in command.get_subcommands() {
        add_options(&mut page, subcommand, "")?;
    }
    std::io::stdout().write_all(page.as_bytes())?;
    Ok(ExitStatus::Done)
}

fn add_options(page: &mut String, command: &Command, parent: &str) -> Result<()> {
    let name = format!("{parent} {}", command.get_name().to_uppercase());
    if command.get_arguments().any(|argument| argument.get_id() != "help") {
        // The groups with headings of their own are described once, with the main command.
        let own =
            command.clone().mut_args(|flag| if flag.get_help_heading().is_some() { flag.hide(true) } else { flag });
        let mut options = Vec::new();
        Man::new(own).render_options_section(&mut options)?;
        *page += &String::from_utf8_lossy(&options).replace(".SH OPTIONS", &format!(".SH \"OPTIONS OF{name}\""));
    }
    command.get_subcommands().try_for_each(|subcommand| add_options(page, subcommand, &name))
}
