//! The library as its users see it: only the documented items.

use dpc_core::{AddressSpace, Code, Origin, ResolveRequest, RuntimeAddress, Status, Symbolizer, Via};

fn read(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../../testdata/modules/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn open(name: &str) -> Symbolizer {
    Symbolizer::from_bytes(read(name)).unwrap()
}

fn activate() -> ResolveRequest {
    ResolveRequest::new().kernel("Activate")
}

/// Each answer as `file:line`, or as its status.
fn answers(symbolizer: &Symbolizer, request: &ResolveRequest) -> Vec<String> {
    let resolution = symbolizer.resolve(request).unwrap();
    let describe = |location: dpc_core::Location<'_>| match (location.answer.file, location.answer.line) {
        (Some(file), Some(line)) => format!("{file}:{line}"),
        _ => location.answer.status.as_str().to_owned(),
    };
    resolution.locations().map(describe).collect()
}

#[test]
fn an_address_in_a_host_library_gets_the_users_line_and_the_whole_chain() {
    let resolution = open("gemm-bmg.so").resolve(&activate().ips([0x9b4])).unwrap();
    let location = resolution.locations().next().unwrap();
    assert_eq!((location.ip.as_str(), location.offset, location.device), ("0x9b4", Some(0x9b0), Some("bmg")));
    let answer = location.answer;
    assert_eq!((answer.file, answer.line), (Some("/home/ci/app/include/numerics.hpp"), Some(12)));
    assert_eq!((answer.origin, answer.via), (Some(Origin::User), Via::Inline));
    assert_eq!(answer.frames[0].origin, Origin::System);
}

#[test]
fn a_new_request_gives_every_instruction_of_every_kernel() {
    let resolution = open("gemm-bmg.so").resolve(&ResolveRequest::new()).unwrap();
    assert_eq!(resolution.locations().count(), 478);
    assert_eq!(resolution.kernels().iter().map(|kernel| kernel.instructions).sum::<u64>(), 478);
}

#[test]
fn one_requests_rules_do_not_reach_the_next() {
    let symbolizer = open("gemm-bmg.so");
    let plain = activate().ips([0x9b0]);
    assert_eq!(answers(&symbolizer, &plain.clone().path_map("/home/ci/app", "src")), ["src/include/numerics.hpp:12"]);
    assert_eq!(answers(&symbolizer, &plain), ["/home/ci/app/include/numerics.hpp:12"]);
    assert_ne!(answers(&symbolizer, &plain.clone().exclude("numerics.hpp")), answers(&symbolizer, &plain));
}

#[test]
fn a_kernel_base_makes_addresses_run_time_ones() {
    let request = activate().kernel_base(RuntimeAddress(0x8000)).ips([0x89b0, 0x10]);
    assert_eq!(answers(&open("gemm-bmg.so"), &request), ["/home/ci/app/include/numerics.hpp:12", "out_of_range"]);
}

#[test]
fn a_file_offset_in_no_kernel_is_a_location_without_one() {
    let request = ResolveRequest::new().address_space(AddressSpace::File).ips([0]);
    let resolution = open("gemm-bmg.zebin").resolve(&request).unwrap();
    let location = resolution.locations().next().unwrap();
    assert_eq!((location.kernel, location.answer.status), (None, Status::OutOfRange));
}

#[test]
fn a_kernel_without_debug_info_comes_with_a_diagnostic() {
    let resolution = open("gemm-release.so").resolve(&activate().ips([0])).unwrap();
    assert_eq!(resolution.locations().next().unwrap().answer.status, Status::NoDebugInfo);
    assert!(resolution.diagnostics().iter().any(|diagnostic| diagnostic.code == Code::NoDebugInfo));
}

#[test]
fn errors_have_codes_and_name_no_flag() {
    let errors = [
        (Symbolizer::from_bytes(b"not a module".to_vec()).err(), Code::NotAModule),
        (open("gemm-bmg.so").resolve(&ResolveRequest::new().kernel("Nothing")).err(), Code::UnknownKernel),
        (open("gemm-bmg.so").resolve(&ResolveRequest::new().device("pvc")).err(), Code::UnknownDevice),
        (open("gemm-jit.so").resolve(&ResolveRequest::new().device("bmg")).err(), Code::SpirvOnly),
    ];
    for (error, code) in errors {
        let error = error.unwrap();
        assert_eq!(error.code, code, "{error}");
        assert!(!error.message.contains(" --") && !error.message.contains("(--"), "{error}");
    }
}

#[test]
fn threads_can_share_a_symbolizer() {
    let symbolizer = open("gemm-bmg-O0.so");
    let expected = answers(&open("gemm-bmg-O0.so"), &activate());
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(answers(&symbolizer, &activate()), expected));
        }
    });
}
