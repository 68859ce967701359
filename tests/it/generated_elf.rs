//! Writes ELF files of either class, with any type, machine and sections.

#[derive(Clone, Debug, Default)]
pub struct Section {
    pub name: String,
    pub kind: u32,
    pub address: u64,
    pub link: u32,
    pub info: u32,
    pub data: Vec<u8>,
}

impl Section {
    pub fn new(name: &str, data: &[u8]) -> Self {
        Self { name: name.into(), kind: 1, data: data.into(), ..Self::default() }
    }
}

/// The first of `sections` gets the number 1.
pub struct Elf {
    pub is_64: bool,
    pub kind: u16,
    pub machine: u16,
    pub sections: Vec<Section>,
}

/// Little-endian values, each with its width in bytes.
pub fn fields(values: &[(u64, usize)]) -> Vec<u8> {
    values.iter().flat_map(|&(value, width)| value.to_le_bytes().into_iter().take(width)).collect()
}

/// Adds `text` to a string table, and gives its offset.
pub fn add_string(table: &mut Vec<u8>, text: &str) -> u64 {
    table.extend(text.bytes().chain([0]));
    (table.len() - text.len() - 1) as u64
}

impl Elf {
    /// An x86-64 library.
    pub fn host(sections: Vec<Section>) -> Self {
        Self { is_64: true, kind: 3, machine: 62, sections }
    }

    pub fn data(&mut self, name: &str) -> &mut Vec<u8> {
        &mut self.sections.iter_mut().find(|section| section.name == name).unwrap().data
    }

    pub fn bytes(&self) -> Vec<u8> {
        let (word, header_size, entry_size) = if self.is_64 { (8, 64, 64) } else { (4, 52, 40) };
        let (mut file, mut table, mut names) = (vec![0; header_size], vec![0; entry_size], vec![0]);
        let last = Section { kind: 3, ..Section::new(".shstrtab", &[]) };
        for section in self.sections.iter().chain([&last]) {
            let name = add_string(&mut names, &section.name);
            let data = if section.name == last.name { &names } else { &section.data };
            table.extend(fields(&[(name, 4), (section.kind.into(), 4), (0, word), (section.address, word)]));
            table.extend(fields(&[(file.len() as u64, word), (data.len() as u64, word)]));
            table.extend(fields(&[(section.link.into(), 4), (section.info.into(), 4), (1, word), (0, word)]));
            file.extend(data);
            file.resize(file.len().next_multiple_of(8), 0);
        }
        let count = self.sections.len() as u64 + 2;
        let header = [
            b"\x7fELF".to_vec(),
            fields(&[(word as u64 / 4, 1), (1, 1), (1, 2), (0, 8)]),
            fields(&[(self.kind.into(), 2), (self.machine.into(), 2), (1, 4), (0, word), (0, word)]),
            fields(&[(file.len() as u64, word), (0, 4), (header_size as u64, 2), (0, 4)]),
            fields(&[(entry_size as u64, 2), (count, 2), (count - 1, 2)]),
        ];
        file[..header_size].copy_from_slice(&header.concat());
        [file, table].concat()
    }
}
