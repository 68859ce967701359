//! A zebin: an ELF file with one `.text.<kernel>` section per kernel, all at address 0 until it is loaded.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::calls::{Entry, Links, Patch};
use super::debug::{DebugObject, Text};
use super::elf::{self, Elf, Symbol};
use super::fixes::{HIGH_32, field_width};
use super::unpack::Unpacker;
use super::ze_info::ZeInfo;
use super::{Device, Image, ImageFormat, Kernel, SHARED_FUNCTIONS, u32_at};
use crate::{Code, Diagnostic, Result, Severity};

pub const MACHINE: u16 = 205;

pub fn read(file: &Elf<'_>, unpacker: &mut Unpacker<'_>, diagnostics: &mut Vec<Diagnostic>) -> Result<Image> {
    let text = |(index, section): (usize, &elf::Section<'_>)| {
        let name = match section.name.strip_prefix(b".text")? {
            [] if !section.data.is_empty() => SHARED_FUNCTIONS.into(),
            [b'.', name @ ..] => String::from_utf8_lossy(name).into_owned(),
            _ => return None,
        };
        Some(Text::new(name, file, index))
    };
    let texts: Vec<Text> = file.sections.iter().enumerate().filter_map(text).collect();
    let symbols = file.symbols()?;
    let links = links(file, &symbols, &texts);
    let mut callers = vec![Vec::new(); texts.len()];
    for from in &links {
        for (callee, _) in from.patches.iter().filter_map(|patch| patch.function) {
            if callee != from.kernel && callers[callee].last() != Some(&from.kernel) {
                callers[callee].push(from.kernel);
            }
        }
    }
    let debug = Arc::new(DebugObject::read(file, &symbols, texts, unpacker)?);
    if debug.has_nameless_symbols && !diagnostics.iter().any(|found| found.code == Code::NamelessSymbols) {
        let message = "some relocation symbols have no name, so their units were paired with kernels by position; \
            this varies from compile to compile and needs no action";
        diagnostics.push(Diagnostic::info(Code::NamelessSymbols, message));
    }
    if debug.skipped_relocations > 0 {
        let message = format!(
            "{} of the DWARF's relocations have an unknown type or lie outside their section, so lines may be wrong; \
             rebuild the module or copy it again",
            debug.skipped_relocations
        );
        diagnostics.push(Diagnostic::new(Severity::Error, Code::RelocationsSkipped, message));
    }
    let text = file.section(".ze_info").map(|section| file.bytes.slice_ref(section.data));
    let info = Arc::new(ZeInfo::new(text.unwrap_or_default()));
    let kernel = |((text, links), callers): ((&Text, Links), Vec<usize>)| Kernel {
        name: text.name.clone(),
        code: text.code.clone(),
        file_offset: file.sections[text.section].offset,
        load_address: text.load_address,
        debug: debug.clone(),
        slot: links.kernel,
        callers,
        links,
        info: info.clone(),
    };
    let kernels = debug.texts.iter().zip(links).zip(callers).map(kernel).collect();
    Ok(Image { format: ImageFormat::Zebin, device: device(file), bytes: file.bytes.slice(..file.extent), kernels })
}

fn device(file: &Elf<'_>) -> Device {
    const CORE: u32 = 2;
    const IP_VERSION: u32 = 6;
    let notes = file.section(".note.intelgt.compat").map_or(&[][..], |section| section.data);
    let note = |wanted: u32| {
        let mut at = 0;
        loop {
            let value_at = at + 12 + (u32_at(notes, at)? as usize).next_multiple_of(4);
            if u32_at(notes, at + 8)? == wanted {
                return u32_at(notes, value_at);
            }
            at = value_at + (u32_at(notes, at + 4)? as usize).next_multiple_of(4);
        }
    };
    Device::identify(note(IP_VERSION), note(CORE))
}

fn links(file: &Elf<'_>, symbols: &[Symbol<'_>], texts: &[Text]) -> Vec<Links> {
    let kernel_of = |section: usize| texts.binary_search_by_key(&section, |text| text.section).ok();
    let entry = |symbol: &Symbol<'_>| -> Option<Entry> {
        let kernel = kernel_of(symbol.section).filter(|_| symbol.is_function)?;
        Some((kernel, texts[kernel].offset_of(symbol.value).try_into().ok()?))
    };
    let mut links: Vec<Links> = (0..texts.len()).map(|kernel| Links { kernel, ..Links::default() }).collect();
    let mut defined = FxHashMap::default();
    for (symbol, (kernel, offset)) in symbols.iter().filter_map(|symbol| Some((symbol, entry(symbol)?))) {
        links[kernel].functions.push(offset);
        defined.insert(symbol.name, (kernel, offset));
    }
    // A relocation may use an undefined symbol with the name of a defined one.
    let functions: Vec<Option<Entry>> =
        symbols.iter().map(|symbol| entry(symbol).or_else(|| defined.get(symbol.name).copied())).collect();
    for table in &file.sections {
        let kernel = kernel_of(table.info);
        if kernel.is_none() && !file.sections.get(table.info).is_some_and(|section| section.name.starts_with(b".data"))
        {
            continue;
        }
        for relocation in file.relocations(table) {
            let function = functions.get(relocation.symbol).copied().flatten().filter(|_| relocation.kind != HIGH_32);
            match (kernel, u32::try_from(relocation.offset), function) {
                (Some(kernel), Ok(offset), _) => {
                    links[kernel].patches.push(Patch { offset, width: field_width(relocation.kind), function });
                }
                (None, _, Some((kernel, offset))) => links[kernel].in_data.push(offset),
                _ => {}
            }
        }
    }
    links.iter_mut().for_each(|links| links.patches.sort_by_key(|patch| patch.offset));
    links
}
