#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| dwarf_parser_check_fuzz::spirv(input));
