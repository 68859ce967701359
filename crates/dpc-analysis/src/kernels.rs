//! Renders the list of a module's kernels.

use dpc_core::table::KernelSummary;

use crate::grid::Grid;

/// Formats a position as `file:line`, or as a dash if either part is missing.
pub fn position(file: Option<&str>, line: Option<u32>) -> String {
    file.zip(line).map_or_else(|| "-".into(), |(file, line)| format!("{file}:{line}"))
}

/// A table with a row for each kernel.
pub fn grid(kernels: &[KernelSummary]) -> Grid {
    let mut grid = Grid::new(["image", "device", "simd", "size", "instructions", "written at", "kernel", "name"]);
    for kernel in kernels {
        let definition = position(kernel.file.as_deref(), kernel.line);
        grid.row([
            kernel.image.to_string(),
            kernel.device.clone(),
            kernel.simd_width.map_or_else(|| "-".into(), |width| width.to_string()),
            kernel.size.to_string(),
            kernel.instructions.to_string(),
            if kernel.has_debug_info { definition } else { "no debug info".into() },
            kernel.display_name.clone(),
            kernel.name.clone(),
        ]);
    }
    grid
}
