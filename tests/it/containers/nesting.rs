//! Containers nested at random.

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;

use crate::support::generate::containers::{
    archive, gzip, host_library, image, openmp_library, windows_executable, zstd,
};
use crate::support::generate::fixed_seed;
use crate::support::json::{JsonExt, values_of};
use crate::support::program::run_on_bytes;

#[derive(Clone, Debug)]
enum Tree {
    Image,
    Archive(Vec<Tree>),
    Gzip {
        inner: Box<Tree>,
        level: u32,
    },
    Zstd(Box<Tree>),
    /// Its parts lie back to back in one section.
    HostLibrary(Vec<Tree>),
    WindowsExecutable(Box<Tree>),
    OpenMpLibrary(Box<Tree>),
}

impl Tree {
    /// Counts the images as it writes them. The first image's instruction is at line 1, the second's at line 2.
    fn bytes(&self, image_count: &mut u64) -> Vec<u8> {
        let mut write_all = |parts: &[Tree]| parts.iter().map(|part| part.bytes(image_count)).collect::<Vec<_>>();
        match self {
            Self::Image => {
                *image_count += 1;
                image(*image_count)
            }
            Self::Archive(parts) => archive(&write_all(parts)),
            Self::HostLibrary(parts) => {
                host_library("__CLANG_OFFLOAD_BUNDLE__sycl-spir64_gen", &write_all(parts).concat())
            }
            Self::Gzip { inner, level } => gzip(&inner.bytes(image_count), *level),
            Self::Zstd(inner) => zstd(&inner.bytes(image_count)),
            Self::WindowsExecutable(inner) => windows_executable(&inner.bytes(image_count)),
            Self::OpenMpLibrary(inner) => openmp_library(&inner.bytes(image_count)),
        }
    }
}

fn trees() -> impl Strategy<Value = Tree> {
    Just(Tree::Image).prop_recursive(4, 40, 2, |subtree| {
        let boxed = || subtree.clone().prop_map(Box::new);
        prop_oneof![
            vec(subtree.clone(), 1..4).prop_map(Tree::Archive),
            vec(subtree.clone(), 1..4).prop_map(Tree::HostLibrary),
            (boxed(), 0..2u32).prop_map(|(inner, level)| Tree::Gzip { inner, level }),
            boxed().prop_map(Tree::Zstd),
            boxed().prop_map(Tree::WindowsExecutable),
            boxed().prop_map(Tree::OpenMpLibrary),
        ]
    })
}

proptest! {
    #![proptest_config(fixed_seed(300))]

    #[test]
    fn every_image_is_found_once_and_in_order(tree in trees()) {
        let mut image_count = 0;
        let bytes = tree.bytes(&mut image_count);
        let report = run_on_bytes(&bytes, &["kernels", "--format", "json"]).json();
        let kernels = report["kernels"].items();
        prop_assert_eq!(values_of(kernels, "image"), Vec::from_iter(0..image_count));
        prop_assert_eq!(values_of(kernels, "line"), Vec::from_iter(1..=image_count));
        prop_assert_eq!(&report["diagnostics"], &json!([]));
    }
}
