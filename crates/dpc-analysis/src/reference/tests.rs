use super::*;

/// Each row as `kernel address file:line weights`.
fn rows(text: &str) -> Vec<String> {
    let reference = parse(text.as_bytes()).unwrap();
    let show = |(index, row): (usize, &ReferenceRow)| {
        let kernel = reference.kernels[row.kernel as usize].name.as_deref().unwrap_or("-");
        let file = row.position.file.map_or("", |file| &reference.files[file as usize]);
        let weights: String = reference.weights.iter().map(|column| format!(" {}", column.values[index])).collect();
        format!("{kernel} {:#x} {file}:{}{weights}", row.address, row.position.line)
    };
    reference.rows.iter().enumerate().map(show).collect()
}

fn refusal(text: &str) -> String {
    parse(text.as_bytes()).map(|_| ()).map_err(|error| format!("{} {error}", error.code)).unwrap_err()
}

#[test]
fn plain_rows_may_hold_spaces_columns_and_comments() {
    let text =
        "# a comment\nk 0x10 /my src/a.cpp 7 3 # was 8\nf<int, 2 > 0x20 \"/a #1/b 2\" 9\nk 48 1 5\nk 0x40 ?? 0\n";
    assert_eq!(rows(text), ["k 0x10 /my src/a.cpp:7", "f<int, 2 > 0x20 /a #1/b 2:9", "k 0x30 1:5", "k 0x40 :0"]);
}

#[test]
fn subtotals_padding_and_rows_without_addresses_are_left_out_and_reported() {
    let text = "Address;Source File;Source Line;Assembly;Stall Count\n0x0;;;Block 1:;9\n0x0;a.cpp;1.399;mov;1.200\n\
                0x10;[Unknown];[Unknown];add;\n0x20;;;illegal;0\n[Unknown];;;;4\nTotal;;;;9\n";
    assert_eq!(rows(text), ["- 0x0 a.cpp:1399 1200", "- 0x10 :0 0"]);
    let messages: Vec<_> = parse(text.as_bytes()).unwrap().diagnostics.into_iter().map(|found| found.message).collect();
    let lines: Vec<_> = messages.iter().map(|message| message.split(" of the").next().unwrap()).collect();
    assert_eq!(lines, ["lines 2, 7", "line 5", "line 6"]);
}

#[test]
fn a_subtotal_is_known_without_the_assembly_column() {
    assert_eq!(rows("Address,Source Line,Stall Count\n0x0,,\"1,200\"\n0x0,3,5\n"), ["- 0x0 :3 5"]);
}

#[test]
fn repeated_samples_are_not_taken_for_subtotals() {
    assert_eq!(rows("Kernel Offset,Stall Count\n0x0,5\n0x0,7\n"), ["- 0x0 :0 5", "- 0x0 :0 7"]);
    assert_eq!(
        rows("Address,Source Line,Stall Count\n0x0,,9\n0x0,,9\n0x10,,5\n0x10,3,5\n"),
        ["- 0x0 :0 9", "- 0x10 :3 5"]
    );
    let unclear = parse(b"Address,Source Line,Stall Count\n0x0,,5\n0x0,,7\n").unwrap();
    assert_eq!((unclear.rows.len(), unclear.diagnostics[0].code.as_str()), (2, "reference_unclear_repeats"));
}

#[test]
fn a_row_without_a_full_path_keeps_its_file_name() {
    let text = "Address,Source File,Source Full Path,Source Line\n0x0,a.h,[Unknown],3\n0x10,b.c,/x/b.c,4\n0x20,,,5\n";
    assert_eq!(rows(text), ["- 0x0 a.h:3", "- 0x10 /x/b.c:4", "- 0x20 :0"]);
}

#[test]
fn a_table_of_ones_own_keeps_decimal_addresses() {
    assert_eq!(rows("Offset,Source,Samples\n160,a.c:7,2\n"), ["- 0xa0 a.c:7 2"]);
    assert_eq!(rows("Offset,Source,SendStall\n160,a.c:7,2\n"), ["- 0x160 a.c:7 2"]);
}

#[test]
fn a_small_file_cannot_stand_for_a_huge_table() {
    let header = |count: usize| (0..count).fold("Address".to_owned(), |all, n| format!("{all},Stall Count:r{n}"));
    assert!(refusal(&format!("{}\n{}", header(64), "8\n".repeat(20_000))).contains("most rows lack"));
    assert!(refusal(&format!("{}\n8\n", header(600))).contains("more than 512 columns"));
}

#[test]
fn unitrace_addresses_are_hex_in_each_layout() {
    let old =
        "=== Device #0 Metrics ===\nKernel, IP[Address], Active[Events]\n  \"f<1, 2>\",  80, 3\n g, 0x00000090, 4\n";
    assert_eq!(rows(old), ["f<1, 2> 0x80 :0 3", "g 0x90 :0 4"]);
    assert_eq!(rows("Kernel,IP[Address]\n\"\"\"f\"\"\",80\n"), ["f 0x80 :0"]);
    let section = |name: &str, row: &str| {
        format!(
            "Kernel,Pid,KernelId\n\"{name}\",12,1\nSource,Offset,Instruction,Dependency,Active,SendStall\n{row}\n\n"
        )
    };
    let new = section("f<1, 2>", r#""C:\a.cpp:7:3",80,"mov",,1,2"#) + &section("g", r#""NA",a0,"add",,3,4"#);
    assert_eq!(rows(&new), [r"f<1, 2> 0x80 C:\a.cpp:7 1 2", "g 0xa0 :0 3 4"]);
}

#[test]
fn a_column_shows_its_decimal_mark_or_is_refused() {
    let column = |name: &str, cells: [&str; 2]| format!("Address\t{name}\n0x0\t{}\n0x10\t{}\n", cells[0], cells[1]);
    for (name, cells, expected) in [
        ("Stall Count", ["7,694,830,838", "1,200"], ["7694830838", "1200"]),
        ("Stall Count", ["1 200", "1.5E+03"], ["1200", "1500"]),
        ("GPU Time", ["0.560s", "1.200s"], ["0.56", "1.2"]),
        ("Weight", ["1,200", "0,5"], ["1.2", "0.5"]),
        ("Weight", ["1,200", "41.9%"], ["1200", "41.9"]),
    ] {
        assert_eq!(
            rows(&column(name, cells)),
            [format!("- 0x0 :0 {}", expected[0]), format!("- 0x10 :0 {}", expected[1])]
        );
    }
    assert!(refusal(&column("Weight", ["7", "1,200"])).contains("line 3: the `,` under `Weight`"));
}

#[test]
fn a_refusal_names_the_cause_and_the_line() {
    for (text, expected) in [
        ("", "empty_reference"),
        ("vtune: Executing actions 100 % done\n", "empty_reference"),
        ("Address\tSource Line\n", "empty_reference"),
        ("war:Column filter is ON.\nComputing Task\tTotal Time\nGemm\t0.5\n", "reference_without_addresses line 2"),
        ("Address,Source Line,Assembly\r\n\r\n0x0,1,\"a\r\nb\"\r\n0xZZ,2,c\r\n", "line 5: `0xZZ`"),
        ("Address,Source Line\n0x0,seven\n", "line 2: `seven` is not a line number"),
        ("Address,Assembly,Stall Count\n0x0,mov <0;1,0>,4\n", "line 2: the row has 4 cells"),
        ("Address,Stall Count\n0x0,4\n#REF!,4\n", "line 3: `#REF!`"),
        ("\x1b[32mk 0x0 a.cpp 1\n", "colour codes"),
        ("Address,Stall Count\n0x0,-4\n", "line 2: `-4`"),
        ("Address,Source Line,Source Line\n0x0,1,2\n", "two columns"),
        ("k 0x0 a.cpp 1\nk 0080 a.cpp 2\n", "line 2"),
        ("\u{7f}ELF\0", "reference_not_text"),
    ] {
        assert!(refusal(text).contains(expected), "{text:?}: {}", refusal(text));
    }
}
