//! Lookups on the command line.

use serde_json::{Value, json};

use crate::corpus;
use crate::program::{locations, module, place, run, testdata};

fn count(all: &[Value], test: impl Fn(&Value) -> bool) -> usize {
    all.iter().filter(|location| test(location)).count()
}

#[test]
fn every_instruction_of_every_module_has_the_expected_chain() {
    for name in corpus::names() {
        corpus::assert_expected(&name, &run(&["--dwarf-file", &module(&name), "--all-ips", "--format", "ndjson"]).ok());
    }
}

#[test]
fn the_answer_is_the_users_line_and_not_the_headers() {
    let found = locations(&module("gemm-bmg.zebin"), &["--kernel", "Activate", "--ip", "0x9b4"]);
    let [location] = &found[..] else { panic!("{found:?}") };
    assert_eq!(
        (place(location), place(&location["frames"][0])),
        ("numerics.hpp:16".into(), "stl_algobase.h:259".into())
    );
    let scalars = ["ip", "offset", "size", "function", "via", "origin", "status"].map(|key| location[key].clone());
    assert_eq!(json!(scalars), json!(["0x9b4", 2480, 16, "activate", "inline", "user", "resolved"]));
}

#[test]
fn a_user_frame_is_always_the_answer_and_a_user_function_comes_next() {
    let all = locations(&module("gemm-bmg.zebin"), &["--all-ips"]);
    let by = |via: &str| count(&all, |location| location["via"] == via);
    assert_eq!((by("direct"), by("direct") + by("inline"), by("function")), (177, 336, 36));
    let hot = all.iter().find(|location| location["kernel"] == "_ZTS4Gemm" && location["ip"] == "0x398").unwrap();
    assert_eq!((place(hot), &hot["via"]), ("gemm.cpp:9".into(), &json!("function")));
}

#[test]
fn calls_are_followed_to_the_expected_user_sites() {
    let all = locations(&module("gemm-bmg-O0.so"), &["--all-ips"]);
    let expected = std::fs::read_to_string(testdata("expected/gemm-bmg-O0.so.callers.jsonl")).unwrap();
    let subroutines: Vec<Value> = expected.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for location in all.iter().filter(|location| location["via"] == "call" || location["via"] == "none") {
        let holds = |s: &&Value| s["kernel"] == location["kernel"] && s["end"].as_u64() > location["offset"].as_u64();
        let subroutine = subroutines.iter().find(holds).unwrap();
        let site = |site: &Value| json!([site["file"], site["line"]]);
        if location["via"] == "call" {
            assert_eq!((json!([site(location)]), &json!(false)), (subroutine["sites"].clone(), &subroutine["launch"]));
        } else {
            let callers: Vec<_> = location["callers"].as_array().into_iter().flatten().map(site).collect();
            assert_eq!(json!(callers), subroutine["sites"], "{location}");
        }
    }
    let answered = count(&all, |location| location["via"] != "none" && location["via"] != "function");
    assert_eq!((answered, answered + count(&all, |location| location["callers"].is_array())), (2962, 4265));
}

#[test]
fn a_shared_function_asked_for_alone_still_knows_its_callers() {
    let path = module("gemm-bmg-O0.so");
    let mut all = locations(&path, &["--all-ips"]);
    all.retain(|location| location["kernel"] == "Intel_Symbol_Table_Void_Program");
    assert!(all.iter().any(|location| location["callers"].is_array()));
    assert_eq!(locations(&path, &["--all-ips", "--kernel", "Void_Program"]), all);
}

#[test]
fn a_miss_keeps_every_key_and_gives_its_reason() {
    let hit = &locations(&module("basic-bmg.zebin"), &["--kernel", "saxpy", "--ip", "0"])[0];
    for (name, kernel, ip, status) in [
        ("basic-bmg.zebin", "saxpy", "0xffffffffffffffff", "out_of_range"),
        ("basic-bmg-nodebug.zebin", "saxpy", "0", "no_debug_info"),
        ("gemm-bmg-O0.so", "Void_Program", "0", "no_line"),
    ] {
        let miss = &locations(&module(name), &["--kernel", kernel, "--ip", ip])[0];
        assert_eq!(
            json!([miss["status"], miss["file"], miss["line"], miss["frames"]]),
            json!([status, null, null, []])
        );
        assert!(miss.as_object().unwrap().keys().eq(hit.as_object().unwrap().keys()));
    }
}

#[test]
fn a_kernel_is_chosen_by_any_spelling_and_a_doubt_lists_candidates() {
    let path = module("gemm-bmg.zebin");
    for name in ["_ZTS4Gemm", "Gemm", "typeinfo name for Gemm"] {
        assert_eq!(
            json!(locations(&path, &["--kernel", name, "--ip", "0"]).iter().map(|l| &l["kernel"]).collect::<Vec<_>>()),
            json!(["_ZTS4Gemm"])
        );
    }
    let error = |name| run(&["--dwarf-file", &path, "--kernel", name, "--ip", "0"]).error();
    assert!(error("Gem").contains("several kernels: Gemm (_ZTS4Gemm)"));
    assert!(error("activate").contains("did you mean: app::Activate<float>"));
}

#[test]
fn file_offsets_and_run_time_addresses_find_their_kernel() {
    let (plain, loaded) = (module("gemm-bmg.zebin"), module("gemm-bmg-loaded.zebin"));
    for (path, args) in [
        (&plain, &["--address-space", "file", "--ip", "0x1830"][..]),
        (&loaded, &["--address-space", "runtime", "--ip", "0xffff8000ffee09b0"]),
        (&loaded, &["--address-space", "runtime", "--ip", "0x8000ffee09b0"]),
        (&plain, &["--kernel", "Activate", "--kernel-base", "0x5000", "--ip", "0x59b0"]),
    ] {
        let found = locations(path, args);
        assert_eq!((found.len(), place(&found[0]), &found[0]["offset"]), (1, "numerics.hpp:16".into(), &json!(0x9b0)));
    }
    assert_eq!(locations(&plain, &["--address-space", "file", "--ip", "8"])[0]["kernel"], Value::Null);
    let fat = module("basic-fat.ar");
    assert!(run(&["--dwarf-file", &fat, "--address-space", "file", "--ip", "0x80"]).error().contains("image 1 (pvc)"));
    assert_eq!(locations(&fat, &["--address-space", "file", "--ip", "0x80", "--device", "PVC"]).len(), 1);
    assert_eq!(locations(&fat, &["--kernel", "saxpy", "--ip", "0"]).len(), 3);
}

#[test]
fn an_address_list_reads_as_people_save_it() {
    let folder = tempfile::tempdir().unwrap();
    let list = folder.path().join("ips.txt");
    let args = ["--dwarf-file", &module("gemm-bmg.zebin"), "--kernel", "Activate", "--ip-file", list.to_str().unwrap()];
    let utf16: Vec<u8> = "\u{feff}0x9B0\r\n16\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in [&b"0x9b0\n16\n"[..], b"Address\r\n\r\n\"0X9B0\";\r\n16 # entry", b"0x9b0, 0x10", &utf16] {
        std::fs::write(&list, text).unwrap();
        let found = locations(args[1], &args[2..]);
        assert_eq!(json!([found[0]["offset"], found[1]["offset"], found.len()]), json!([2480, 16, 2]));
    }
    std::fs::write(&list, "0x10\n9b0\n").unwrap();
    assert!(run(&args).error().contains("line 2: `9b0` is not an address"));
}

#[test]
fn a_release_build_takes_lines_only_from_a_twin_with_the_same_code() {
    let with = |debug: &str| locations(&module("gemm-release.so"), &["--all-ips", "--debug-file", &module(debug)]);
    let mut borrowed = with("gemm-bmg.so");
    for location in &mut borrowed {
        assert!(location.as_object_mut().unwrap().remove("debug_twin").is_some());
    }
    assert_eq!(borrowed, locations(&module("gemm-bmg.so"), &["--all-ips"]));
    assert!(with("gemm-bmg-O0.so").iter().all(|location| location["status"] == "no_debug_info"));
}

#[test]
fn files_without_usable_code_each_say_what_to_send() {
    for (path, advice) in [
        (module("gemm-jit.so"), "only SPIR-V"),
        (module("extra-bitcode.o"), "not device-linked"),
        (module("gemm-bmg.so.debug"), "split debug file"),
        (testdata("src/gemm.cpp"), "not an Intel GPU module"),
        (testdata("nothing"), "No such file"),
    ] {
        assert!(run(&["--dwarf-file", &path, "--all-ips"]).error().contains(advice), "{path}");
    }
    let path = module("basic-bmg.zebin");
    assert!(run(&["--dwarf-file", &path]).error().contains("--all-ips"));
    assert!(run(&["--dwarf-file", &path, "--ip", "0xzz"]).error().contains("not an address"));
    assert!(run(&["--dwarf-file", &path, "--ip", "0", "--backend", "x"]).error().contains("no backend is named `x`"));
}

#[test]
fn odd_names_have_their_origin_and_survive_every_format() {
    let path = module("paths-bmg.zebin");
    let odd = "/home/ci/app/größe, 数/=1+1 <b>\"x\".cl";
    let all = locations(&path, &["--all-ips"]);
    let frames: Vec<_> = all.iter().flat_map(|location| location["frames"].as_array().unwrap()).collect();
    for (name, origin) in [("gain.cl", "user"), ("root.hpp", "system"), ("generated.rs", "generated"), (odd, "user")] {
        let frame = frames.iter().find(|frame| frame["file"].as_str().unwrap().ends_with(name)).unwrap();
        assert_eq!(frame["origin"], origin, "{name}");
    }
    assert!(run(&["--dwarf-file", &path, "--all-ips"]).ok().contains(odd));
    let map = "/home/ci/app/größe, 数=.";
    let table = run(&["--dwarf-file", &path, "--all-ips", "--format", "csv", "--path-map", map]).ok();
    let mut reader = csv::Reader::from_reader(table.as_bytes());
    assert!(reader.records().any(|record| &record.unwrap()[7] == "'=1+1 <b>\"x\".cl"));
}

#[test]
fn ranges_span_exactly_the_instructions_that_they_fold() {
    let path = module("gemm-bmg.zebin");
    let (single, folded) = (locations(&path, &["--all-ips"]), locations(&path, &["--all-ips", "--ranges"]));
    let bytes = |all: &[Value]| all.iter().map(|location| location["size"].as_u64().unwrap()).sum::<u64>();
    assert!(folded.len() < single.len() / 2);
    assert_eq!(bytes(&folded), bytes(&single));
    assert!(run(&["--dwarf-file", &path, "--all-ips", "--kernel", "Activate"]).ok().contains("0x0..0x"));
}

#[test]
fn kernels_report_their_name_width_and_home() {
    let kernels = run(&["kernels", "--dwarf-file", &module("gemm-bmg.so"), "--format", "json"]).json();
    let homes: Vec<_> = kernels["kernels"].as_array().unwrap().iter().map(place).collect();
    assert_eq!(homes, ["gemm.cpp:9", "gemm.cpp:9", "gemm.cpp:16", "gemm.cpp:23"]);
    let activate = &kernels["kernels"][2];
    assert_eq!(
        json!([activate["display_name"], activate["device"], activate["simd_width"]]),
        json!(["app::Activate<float>", "bmg", 32])
    );
}

#[test]
fn quality_names_what_is_wrong_and_nothing_else() {
    for (name, expected) in [
        ("gemm-bmg.so", &[][..]),
        ("gemm-bmg-O0.so", &[]),
        ("gemm-dwarf5-relative.so", &[]),
        ("gemm-host-prefix.so", &["comp_dir_normalized"]),
        ("gemm-mixed.so", &["no_debug_info"]),
        ("basic-bmg-lines.zebin", &["unnamed_source"]),
        ("basic-dg2-legacy.dbg", &["range_outside_parent"]),
    ] {
        let quality = run(&["quality", "--dwarf-file", &module(name), "--format", "json"]).json();
        let mut codes: Vec<_> =
            quality["diagnostics"].as_array().unwrap().iter().map(|d| d["code"].as_str().unwrap()).collect();
        codes.retain(|code| *code != "nameless_symbols");
        codes.dedup();
        assert_eq!(codes, expected, "{name}");
    }
}

#[test]
fn output_that_threads_write_in_pieces_is_one_ordered_document() {
    let path = module("gemm-bmg-O0.so");
    let whole = run(&["--dwarf-file", &path, "--all-ips", "--format", "json"]).json();
    assert_eq!(whole["locations"].as_array().unwrap(), &locations(&path, &["--all-ips"]));

    let mut command = std::process::Command::new(crate::program::BINARY);
    command.args(["--dwarf-file", &path, "--all-ips", "--format", "ndjson"]).stdout(std::process::Stdio::piped());
    let mut child = command.spawn().unwrap();
    let length = run(&["--dwarf-file", &path, "--all-ips", "--format", "ndjson"]).ok().len();
    std::io::Read::read_exact(&mut child.stdout.take().unwrap(), &mut vec![0; length / 2]).unwrap();
    assert!(child.wait().unwrap().success(), "a reader that leaves early ends all threads");
}

#[test]
fn an_address_that_could_be_misread_is_refused() {
    let ask = |args: &[&str]| run(&[&["-f", &module("gemm-bmg.zebin"), "-k", "Activate"], args].concat());
    assert!(ask(&["--ip", "2,480"]).error().contains("one number or several"));
    assert!(ask(&["--ip", "0x398", "--kernel-base", "0x100", "--address-space", "kernel"]).error().contains("base"));
    assert_eq!(ask(&["--ip", "0x10,16, 32", "--format", "ndjson"]).ok().lines().count(), 3);
}
