//! What is wrong with a kernel's debug info, as far as its table shows it.

use super::Table;
use crate::Diagnostic;
use crate::module::SHARED_FUNCTIONS;
use crate::source::{Origin, path};

/// Adds to the backend's findings, and names the kernel in all of them.
pub fn complete(table: &mut Table) {
    let is_explained = table.findings.iter().any(|finding| finding.code == "broken_unit");
    // A shared section that holds only its stub has no lines in any build.
    let expects_lines = table.kernel.name != SHARED_FUNCTIONS && !is_explained;
    let finding = if table.unit.is_none() {
        Some(("no_debug_info", "the kernel has no debug info; build it with -g, or supply a -g build of the same code"))
    } else if table.places.iter().all(|place| place.answer.is_none()) {
        Some(("no_line_table", "the kernel's DWARF gives no instruction a line; build it with -g"))
    } else if table.places.iter().all(|place| place.user_site().is_none()) {
        Some(("no_user_lines", "no instruction has a line of yours; if the kernel is your own, set --project-root"))
    } else {
        None
    };
    table.findings.extend(finding.filter(|_| expects_lines).map(|(code, message)| Diagnostic::warning(code, message)));

    let is_unnamed = |name: &str| name == "<stdin>" || name.bytes().all(|byte| byte.is_ascii_digit());
    if let Some(file) = table.files.iter().find(|f| f.origin == Origin::User && is_unnamed(path::file_name(&f.path))) {
        let message = format!(
            "`{}` is source that was compiled from a string, so it has no file name; \
             build it with -g and `-s PATH`, or start it with a #line directive",
            file.path
        );
        table.findings.push(Diagnostic::warning("unnamed_source", message));
    }
    table.findings.sort_by(|a, b| a.code.cmp(&b.code));
    table.findings.dedup_by(|a, b| a.code == b.code);
    table.findings.iter_mut().for_each(|finding| finding.kernel = Some(table.kernel.name.clone()));
}
