//! Renders the list of a module's kernels.

use dpc_core::table::KernelSummary;

use crate::grid::Grid;

/// Formats a position as `file:line`, or as a dash if either part is missing.
pub fn position(file: Option<&str>, line: Option<u32>) -> String {
    file.zip(line).map_or_else(|| "-".into(), |(file, line)| format!("{file}:{line}"))
}

const FIGURE_COLUMNS: [&str; 6] = ["image", "device", "simd", "size", "instructions", "written at"];

/// A table for people, with a row for each kernel.
pub fn grid(kernels: &[KernelSummary]) -> Grid {
    let has_files = kernels.iter().any(|kernel| kernel.module.is_some());
    let mut grid = Grid::new(FIGURE_COLUMNS.into_iter().chain(["kernel"]).chain(has_files.then_some("module")));
    for kernel in kernels {
        grid.row(figure_cells(kernel).into_iter().chain([kernel.short_name.clone()]).chain(kernel.module.clone()));
    }
    grid
}

/// The same with the whole names. Programs may read its columns by position, so newer ones come last.
pub fn csv(kernels: &[KernelSummary]) -> String {
    let mut grid = Grid::new(FIGURE_COLUMNS.into_iter().chain(["kernel", "name", "short_name", "module"]));
    for kernel in kernels {
        let module = kernel.module.as_deref().unwrap_or("");
        let names = [&kernel.display_name, &kernel.name, &kernel.short_name, module];
        grid.row(figure_cells(kernel).into_iter().chain(names.map(String::from)));
    }
    grid.csv()
}

fn figure_cells(kernel: &KernelSummary) -> [String; 6] {
    [
        kernel.image.to_string(),
        kernel.device.clone(),
        kernel.simd_width.map_or_else(|| "-".into(), |width| width.to_string()),
        kernel.size.to_string(),
        kernel.instructions.to_string(),
        if kernel.has_debug_info { position(kernel.file.as_deref(), kernel.line) } else { "no debug info".into() },
    ]
}
