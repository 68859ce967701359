fn main() -> std::process::ExitCode {
    dwarf_parser_check::main()
}
