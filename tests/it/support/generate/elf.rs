//! Writes little-endian ELF files of either class, with any type, machine and sections.

pub const ET_REL: u16 = 1;
const ET_DYN: u16 = 3;

pub const EM_386: u16 = 3;
const EM_X86_64: u16 = 62;
pub const EM_INTELGT: u16 = 205;

const SHT_PROGBITS: u32 = 1;
pub const SHT_SYMTAB: u32 = 2;
pub const SHT_STRTAB: u32 = 3;
pub const SHT_RELA: u32 = 4;
pub const SHT_REL: u32 = 9;

/// Appends the low `width` bytes of `value`, little-endian.
pub fn push_integer(bytes: &mut Vec<u8>, value: u64, width: usize) {
    bytes.extend(&value.to_le_bytes()[..width]);
}

/// Appends `text` to a string table, and returns its offset.
pub fn push_string(table: &mut Vec<u8>, text: &str) -> u64 {
    let offset = table.len() as u64;
    table.extend(text.bytes());
    table.push(0);
    offset
}

#[derive(Clone, Debug, Default)]
pub struct Section {
    pub name: String,
    pub sh_type: u32,
    pub sh_link: u32,
    pub sh_info: u32,
    pub data: Vec<u8>,
}

impl Section {
    pub fn new(name: &str, data: &[u8]) -> Self {
        Self { name: name.into(), sh_type: SHT_PROGBITS, data: data.into(), ..Self::default() }
    }
}

pub struct Elf {
    pub is_64: bool,
    pub file_type: u16,
    pub machine: u16,
    /// The first gets section index 1. The null section and `.shstrtab` are added on writing.
    pub sections: Vec<Section>,
}

impl Elf {
    /// An x86-64 shared library.
    pub fn host_library(sections: Vec<Section>) -> Self {
        Self { is_64: true, file_type: ET_DYN, machine: EM_X86_64, sections }
    }

    pub fn section_data(&mut self, name: &str) -> &mut Vec<u8> {
        &mut self.sections.iter_mut().find(|section| section.name == name).unwrap().data
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut sections = self.sections.clone();
        sections.push(Section { sh_type: SHT_STRTAB, ..Section::new(".shstrtab", &[]) });
        let mut names = vec![0];
        let name_offsets: Vec<u64> = sections.iter().map(|section| push_string(&mut names, &section.name)).collect();
        sections.last_mut().unwrap().data = names;

        let mut file = vec![0; self.file_header_size()];
        let mut section_headers = vec![0; self.section_header_size()];
        for (section, name_offset) in sections.iter().zip(name_offsets) {
            section_headers.extend(self.section_header(section, name_offset, file.len() as u64));
            file.extend(&section.data);
            file.resize(file.len().next_multiple_of(8), 0);
        }
        let header = self.file_header(file.len() as u64, sections.len() as u64 + 1);
        file[..header.len()].copy_from_slice(&header);
        file.extend(section_headers);
        file
    }

    fn address_size(&self) -> usize {
        if self.is_64 { 8 } else { 4 }
    }

    fn file_header_size(&self) -> usize {
        if self.is_64 { 64 } else { 52 }
    }

    fn section_header_size(&self) -> usize {
        if self.is_64 { 64 } else { 40 }
    }

    fn file_header(&self, section_headers_offset: u64, section_count: u64) -> Vec<u8> {
        let mut header = b"\x7fELF".to_vec();
        let mut field = |value, width| push_integer(&mut header, value, width);
        field(if self.is_64 { 2 } else { 1 }, 1); // EI_CLASS
        field(1, 1); // EI_DATA
        field(1, 2); // EI_VERSION and EI_OSABI
        field(0, 8); // The rest of e_ident
        field(self.file_type.into(), 2);
        field(self.machine.into(), 2);
        field(1, 4); // e_version
        field(0, self.address_size()); // e_entry
        field(0, self.address_size()); // e_phoff
        field(section_headers_offset, self.address_size());
        field(0, 4); // e_flags
        field(self.file_header_size() as u64, 2);
        field(0, 4); // e_phentsize and e_phnum
        field(self.section_header_size() as u64, 2);
        field(section_count, 2);
        field(section_count - 1, 2); // e_shstrndx
        header
    }

    fn section_header(&self, section: &Section, name_offset: u64, data_offset: u64) -> Vec<u8> {
        let mut header = Vec::new();
        let mut field = |value, width| push_integer(&mut header, value, width);
        field(name_offset, 4);
        field(section.sh_type.into(), 4);
        field(0, self.address_size()); // sh_flags
        field(0, self.address_size()); // sh_addr
        field(data_offset, self.address_size());
        field(section.data.len() as u64, self.address_size());
        field(section.sh_link.into(), 4);
        field(section.sh_info.into(), 4);
        field(1, self.address_size()); // sh_addralign
        field(0, self.address_size()); // sh_entsize
        header
    }
}
