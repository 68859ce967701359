//! A small file system that a test can fill. Mounting it needs root.

use std::path::Path;
use std::process::Command;

use super::program::run_command;

/// A file system of 4 MiB, which is unmounted when dropped.
pub struct SmallDisk<'a> {
    mount_point: &'a Path,
}

impl<'a> SmallDisk<'a> {
    pub fn mount(mount_point: &'a Path) -> Self {
        run_command(Command::new("mount").args(["-t", "tmpfs", "-o", "size=4m", "tmpfs"]).arg(mount_point)).ok();
        Self { mount_point }
    }

    pub fn fill(&self) {
        std::fs::write(self.mount_point.join("filler"), vec![0; 4 << 20]).expect_err("the disk should have filled up");
    }

    pub fn make_room(&self) {
        std::fs::remove_file(self.mount_point.join("filler")).unwrap();
    }
}

impl Drop for SmallDisk<'_> {
    fn drop(&mut self) {
        run_command(Command::new("umount").arg("--lazy").arg(self.mount_point));
    }
}
