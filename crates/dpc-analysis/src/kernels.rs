//! The list of a module's kernels.

use dpc_core::table::KernelSummary;

use super::grid::Grid;

/// `file:line`, or a dash.
pub fn position(file: Option<&str>, line: Option<u32>) -> String {
    file.zip(line).map_or_else(|| "-".into(), |(file, line)| format!("{file}:{line}"))
}

pub fn grid(kernels: &[KernelSummary]) -> Grid {
    let mut grid = Grid::new(["image", "device", "simd", "size", "instructions", "written at", "kernel", "name"]);
    for kernel in kernels {
        let home = position(kernel.file.as_deref(), kernel.line);
        grid.row([
            kernel.image.to_string(),
            kernel.device.clone(),
            kernel.simd_width.map_or_else(|| "-".into(), |width| width.to_string()),
            kernel.size.to_string(),
            kernel.instructions.to_string(),
            if kernel.has_debug_info { home } else { "no debug info".into() },
            kernel.display_name.clone(),
            kernel.name.clone(),
        ]);
    }
    grid
}
