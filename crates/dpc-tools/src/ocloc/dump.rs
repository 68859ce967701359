//! The folder that `ocloc disasm` writes: a file for each section, with symbols and relocations as text.

use std::io::{self, Read};

use dpc_core::Result;
use dpc_core::module::elf::{Relocation, SHT_REL, SHT_RELA, SHT_SYMTAB};
use dpc_core::module::{Image, ZebinParts, ZebinSection, ZebinSymbol};
use rustc_hash::FxHashMap;

use crate::assembly::{Disassembly, label};
use crate::output::Output;

pub struct Dump<'a> {
    output: &'a Output,
    files: FxHashMap<String, Vec<u8>>,
}

impl<'a> Dump<'a> {
    /// `output` is the folder as a tar archive.
    pub fn read(output: &'a Output) -> Result<Self> {
        let mut files = FxHashMap::default();
        let mut read = || -> io::Result<()> {
            for entry in tar::Archive::new(output.reader()).entries()? {
                let (mut entry, mut bytes) = (entry?, Vec::new());
                bytes.reserve(entry.size().min(1 << 26) as usize);
                entry.read_to_end(&mut bytes)?;
                files.insert(String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned(), bytes);
            }
            Ok(())
        };
        read().map_err(|error| output.garbled(error))?;
        Ok(Self { output, files })
    }

    /// ocloc exits with 0 after a failed write or a failure of its disassembler.
    fn file(&self, name: &str) -> Result<&[u8]> {
        let missing = || self.output.garbled(format_args!("it exited with status 0 but wrote no `{name}`"));
        self.files.get(name).map(Vec::as_slice).ok_or_else(missing)
    }

    /// The rows of a comma-separated file, after its heading.
    fn rows<'s, T>(&'s self, name: &str, heading: usize, read: impl Fn(&[&'s str]) -> Option<T>) -> Result<Vec<T>> {
        let (mut cells, mut rows) = (Vec::new(), Vec::new());
        let text =
            str::from_utf8(self.file(name)?).map_err(|_| self.output.garbled(format_args!("`{name}` is not text")))?;
        for (index, line) in text.lines().enumerate().skip(heading) {
            cells.clear();
            cells.extend(line.split(',').map(str::trim_ascii));
            rows.push(read(&cells).ok_or_else(|| self.output.garbled(format_args!("line {} of `{name}`", index + 1)))?);
        }
        Ok(rows)
    }

    /// What was extracted, with the names and load addresses of `image`'s kernels put back.
    pub fn parts(&self, image: &Image) -> Result<ZebinParts<'_>> {
        let listed =
            self.rows("sections.txt", 2, |cells| Some((*cells.first()?, cells.get(1)?.parse::<u32>().ok()?)))?;
        let (mut parts, mut positions) = (ZebinParts::default(), FxHashMap::default());
        for &(name, kind) in listed.iter().filter(|(_, kind)| ![SHT_SYMTAB, SHT_REL, SHT_RELA].contains(kind)) {
            positions.insert(name, parts.sections.len());
            let data = self.file(name)?.into();
            parts.sections.push(ZebinSection { name: name.into(), kind, address: 0, data, relocations: Vec::new() });
        }
        for (index, kernel) in image.kernels.iter().enumerate() {
            if positions.get(&*ZebinParts::text_name(index)) != Some(&index) {
                return Err(self.output.garbled(format_args!("it does not list the kernel `{}`", kernel.name)));
            }
            let part = &mut parts.sections[index];
            (part.name, part.address) = (format!(".text.{}", kernel.name), kernel.load_address.unwrap_or(0));
        }
        for &(name, kind) in &listed {
            let target = name.strip_prefix(if kind == SHT_RELA { ".rela" } else { ".rel" });
            if kind == SHT_SYMTAB {
                parts.symbols = self.rows(name, 1, |cells| {
                    let [_, name, section, value, kind, ..] = cells else { return None };
                    let renamed = positions.get(name).map(|&position| &*parts.sections[position].name);
                    Some(ZebinSymbol {
                        name: renamed.unwrap_or(if *name == "UNDEF" { "" } else { name }).into(),
                        section: positions.get(section).copied(),
                        value: value.parse().ok()?,
                        is_function: *kind == "2",
                    })
                })?;
            } else if let Some(&position) = target.and_then(|target| positions.get(target)) {
                parts.sections[position].relocations = self.rows(name, 1, |cells| {
                    let [offset, kind, symbol, addend @ ..] = cells else { return None };
                    let addend = addend.first().map(|addend| addend.parse()).transpose().ok()?;
                    Some(Relocation {
                        offset: offset.parse().ok()?,
                        kind: kind.parse().ok()?,
                        symbol: symbol.parse().ok()?,
                        addend,
                    })
                })?;
            }
        }
        Ok(parts)
    }

    /// The assembly has no addresses, so they are counted, and each label confirms the count.
    pub fn disassembly(&self, index: usize, code_size: usize) -> Result<Disassembly> {
        let name = format!("{}.asm", ZebinParts::text_name(index));
        let (mut listing, mut offset) = (Disassembly::default(), 0u32);
        if code_size == 0 {
            return Ok(listing);
        }
        for (number, line) in self.file(&name)?.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).enumerate() {
            let next = match line.strip_suffix(b":").and_then(label) {
                Some(at) => (at == u64::from(offset)).then_some(offset),
                None if line.is_empty() || line.starts_with(b"//") => Some(offset),
                None => listing.push(offset, line, 0).and_then(|size| offset.checked_add(size.into())),
            };
            offset = next.ok_or_else(|| self.output.garbled(format_args!("line {} of `{name}`", number + 1)))?;
        }
        // The last bytes may be too few for an instruction.
        if code_size.abs_diff(offset as usize) >= 16 {
            return Err(self.output.garbled(format_args!("`{name}` covers {offset} of {code_size} bytes of code")));
        }
        Ok(listing)
    }
}
