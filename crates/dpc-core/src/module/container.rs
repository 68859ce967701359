//! Finds device images in whatever holds them.
//!
//! Archives, host ELF files and compressed streams are opened by their structure. Everything else, their contents
//! included, is searched for magic numbers, which covers more producers than a list of section names would.

use std::io::{self, Write};
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use bytes::Bytes;
use object::read::archive::ArchiveFile;

use super::elf::{self, Elf};
use super::hint::{Hint, explain};
use super::unpack::{self, Codec, GZIP_MAGIC, Scratch, UnpackLimits, Unpacker, ZSTD_MAGIC};
use super::{Module, legacy, malformed, u32_at, zebin};
use crate::{Code, Diagnostic, Error, Result, Setting, Severity};

const ARCHIVE: &[u8] = b"!<arch>\n";
const SPIRV: &[u8] = b"\x03\x02\x23\x07";
const BITCODE: &[u8] = b"BC\xc0\xde";
const MAGICS: [&[u8]; 7] = [elf::MAGIC, ARCHIVE, legacy::MAGIC, ZSTD_MAGIC, GZIP_MAGIC, SPIRV, BITCODE];
/// Wrappers that need no reader of their own, since the images lie in them as they are.
const BUNDLES: [&[u8]; 3] = [b"__CLANG_OFFLOAD_BUNDLE__", b"\x10\xff\x10\xad", b"MZ"];
/// Trying a false start costs far more than its few bytes.
const MAX_FALSE_STARTS: usize = 20_000;

static SEARCH: LazyLock<AhoCorasick> = LazyLock::new(|| AhoCorasick::new(MAGICS).expect("the patterns are fixed"));

pub fn read(bytes: Bytes, space: &dyn Scratch, limits: UnpackLimits) -> Result<Module> {
    if bytes.is_empty() {
        return Err(Error::unusable(Code::NotAModule, "the file is empty; send a zebin or a binary that holds one"));
    }
    let unpacker = Unpacker::new(space, limits, bytes.len());
    let mut walk = Walk { unpacker, module: Module::default(), damage: Vec::new(), hint: None, false_starts: 0 };
    walk.file(&bytes, 0)?;
    walk.module.unpacked = walk.unpacker.used;
    if !walk.module.images.is_empty() && walk.module.kernel_ids().next().is_none() {
        walk.module.images.clear();
        walk.hint = walk.hint.max(Some(Hint::EmptyImage));
    }
    let Walk { mut module, damage, hint, .. } = walk;
    if module.images.is_empty() && (module.spirv.is_empty() || !damage.is_empty() || hint > Some(Hint::Bitcode)) {
        return Err(damage.into_iter().next().unwrap_or_else(|| explain(hint, &bytes)));
    }
    let skipped =
        |error: Error| format!("an embedded image was skipped because {error}; rebuild or copy the file again");
    let skipped = damage.into_iter().take(8).map(skipped);
    module.diagnostics.extend(skipped.map(|message| Diagnostic::new(Severity::Error, Code::ImageUnreadable, message)));
    Ok(module)
}

/// How much the place where bytes were found says about them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ContainerPosition {
    /// A magic number may be chance, or belong to something else, so a stream must start like a container.
    Anywhere,
    /// An archive's member: a stream at its start is opened whatever it holds.
    Member,
    /// A host's section for device code: so is any zstd frame.
    DeviceSection,
}

struct Walk<'a> {
    unpacker: Unpacker<'a>,
    module: Module,
    /// Embedded images that could not be read. They cost only themselves.
    damage: Vec<Error>,
    hint: Option<Hint>,
    false_starts: usize,
}

impl Walk<'_> {
    /// Reads bytes that are a file by themselves, so that whatever their first bytes promise must hold.
    fn file(&mut self, bytes: &Bytes, depth: u32) -> Result<()> {
        if bytes.starts_with(elf::MAGIC) && bytes.len() < 20 {
            return Err(malformed("the ELF header is incomplete"));
        }
        let used =
            if bytes.starts_with(ARCHIVE) { self.archive(bytes, depth, true)? } else { self.open(bytes, depth)? };
        self.search(&bytes.slice(used..), depth, ContainerPosition::Anywhere)
    }

    /// Reads the container or image at the start of `bytes`, and gives its length: 0 if there is none.
    fn open(&mut self, bytes: &Bytes, depth: u32) -> Result<usize> {
        if let Some(codec) = codec(bytes) {
            let (depth, mut rest) = (self.deeper(depth)?, &bytes[..]);
            let plain = self.unpacker.unpack(codec, &mut rest)?;
            // The stream itself is whole, and searching it again could find its images twice.
            match self.file(&plain, depth) {
                Err(error) if error.code == Code::MalformedModule => self.damage.push(error),
                read => read?,
            }
            return Ok(bytes.len() - rest.len());
        }
        match elf::machine(bytes) {
            Some(zebin::MACHINE) => {
                let image = zebin::read(&Elf::parse(bytes)?, &mut self.unpacker, &mut self.module.diagnostics)?;
                let used = image.bytes.len();
                self.module.images.push(image);
                Ok(used)
            }
            Some(_) => self.host(bytes, depth),
            None if bytes.starts_with(ARCHIVE) => self.archive(bytes, depth, false),
            None if legacy::is_debug_data(bytes) => {
                let image = legacy::read(bytes, &mut self.unpacker)?;
                let used = image.bytes.len();
                self.module.images.push(image);
                Ok(used)
            }
            None => Ok(self.intermediate(bytes)),
        }
    }

    fn intermediate(&mut self, bytes: &Bytes) -> usize {
        if bytes.starts_with(BITCODE) {
            self.hint = self.hint.max(Some(Hint::Bitcode));
        }
        let length = spirv_length(bytes).unwrap_or(0);
        self.module.spirv.extend((length > 0).then(|| bytes.slice(..length)));
        length
    }

    /// Opens whatever looks like an image or a container anywhere in `bytes`.
    fn search(&mut self, bytes: &Bytes, depth: u32, place: ContainerPosition) -> Result<()> {
        let mut at = 0;
        while let Some(found) = bytes.get(at..).filter(|rest| rest.len() > 8).and_then(|rest| SEARCH.find(rest)) {
            let candidate = bytes.slice(at + found.start()..);
            let content = codec(&candidate).map(|codec| unpack::peek(codec, &candidate));
            let known = |head: &Vec<u8>| MAGICS.iter().chain(&BUNDLES).any(|magic| head.starts_with(magic));
            let is_expected = match place {
                ContainerPosition::Anywhere => false,
                ContainerPosition::Member => candidate.len() == bytes.len(),
                ContainerPosition::DeviceSection => candidate.starts_with(ZSTD_MAGIC),
            };
            let used = match (is_expected || content.as_ref().is_none_or(known)).then(|| self.open(&candidate, depth)) {
                Some(Ok(used)) => used,
                Some(Err(error)) if error.code != Code::MalformedModule => return Err(error),
                // Any program that reads ELF files or archives has their magic among its constants.
                Some(Err(error)) if content.is_some() || is_image(&candidate) => {
                    self.damage.push(error);
                    0
                }
                _ => 0,
            };
            self.false_starts += usize::from(used == 0);
            if self.false_starts > MAX_FALSE_STARTS {
                let message = "the file has too many parts that only look like device images; send the image itself";
                return Err(Error::too_large(Code::TooManyFalseImages, message));
            }
            at += found.start() + used.max(1);
        }
        Ok(())
    }

    fn host(&mut self, bytes: &Bytes, depth: u32) -> Result<usize> {
        let (host, depth) = (Elf::parse(bytes)?, self.deeper(depth)?);
        self.hint = self.hint.max(Some(Hint::Host));
        if host.section("Intel(R) OpenCL Device Binary").is_some() {
            self.hint = self.hint.max(Some(Hint::LegacyWithoutDebug));
        }
        for section in &host.sections {
            let named = |part: &str| memchr::memmem::find(section.name, part.as_bytes()).is_some();
            let is_for_device = named("spir64") || named(".llvm.offloading");
            if section.kind == elf::SHT_NOBITS && is_for_device {
                self.hint = Some(Hint::SplitDebug);
            }
            // The host's own DWARF is most of a large library, and never holds an image.
            if !section.name.starts_with(b".debug_") && !section.name.starts_with(b".zdebug_") {
                let place = if is_for_device { ContainerPosition::DeviceSection } else { ContainerPosition::Anywhere };
                self.search(&bytes.slice_ref(section.data), depth, place)?;
            }
        }
        Ok(if host.sections.is_empty() { 0 } else { host.extent })
    }

    /// `is_file` says that nothing else follows. An embedded archive has no length of its own, so it ends where no
    /// member's header follows.
    fn archive(&mut self, bytes: &Bytes, depth: u32, is_file: bool) -> Result<usize> {
        let archive = ArchiveFile::parse(&bytes[..]).map_err(|_| malformed("the archive's header is incomplete"))?;
        let (depth, images) = (self.deeper(depth)?, self.module.images.len());
        let (mut end, mut is_cut) = (ARCHIVE.len(), false);
        for member in archive.members() {
            let Ok(member) = member else {
                let rest = &bytes[end..];
                is_cut |= is_file && rest != b"\n" && rest.iter().take(60).all(|byte| (1..0x80).contains(byte));
                break;
            };
            let data = member.data(&bytes[..]);
            // A fat binary has padding only before an image.
            is_cut =
                data.is_err() || member.name().strip_prefix(b"pad_").is_some_and(|n| n.iter().all(u8::is_ascii_digit));
            let Ok(data) = data else { break };
            self.search(&bytes.slice_ref(data), depth, ContainerPosition::Member)?;
            end = member.file_range().0 as usize + data.len();
        }
        let error = malformed("an archive member is incomplete");
        if is_cut && is_file {
            return Err(error);
        }
        self.damage.extend((is_cut && self.module.images.len() > images).then_some(error));
        Ok(end)
    }

    fn deeper(&self, depth: u32) -> Result<u32> {
        let most = self.unpacker.limits.nesting;
        if depth >= most {
            let message = format!(
                "containers are nested more than {most} deep; unpack the file or raise {}",
                Setting::MaxNesting
            );
            return Err(Error::too_large(Code::NestedTooDeep, message));
        }
        Ok(depth + 1)
    }
}

fn codec(bytes: &[u8]) -> Option<Codec> {
    if unpack::is_zstd(bytes) { Some(Codec::Zstd) } else { bytes.starts_with(GZIP_MAGIC).then_some(Codec::Gzip) }
}

fn is_image(bytes: &[u8]) -> bool {
    elf::machine(bytes) == Some(zebin::MACHINE) || legacy::is_debug_data(bytes)
}

/// SPIR-V states no length, so its instructions are walked up to the last `OpFunctionEnd`.
fn spirv_length(bytes: &[u8]) -> Option<usize> {
    const HEADER: usize = 20;
    const CAPABILITY: u32 = 0x0002_0011;
    const FUNCTION_END: u32 = 0x0001_0038;
    if !bytes.starts_with(SPIRV) || u32_at(bytes, HEADER)? != CAPABILITY {
        return None;
    }
    let (mut at, mut end) = (HEADER, None);
    while let Some(word) = u32_at(bytes, at).filter(|word| word >> 16 > 0 && word.to_le_bytes() != SPIRV) {
        if bytes[at..].starts_with(elf::MAGIC) || is_zstd_or_archive(&bytes[at..]) {
            break;
        }
        at += (word >> 16) as usize * 4;
        if word == FUNCTION_END {
            end = Some(at);
        }
    }
    end
}

fn is_zstd_or_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(ZSTD_MAGIC) || bytes.starts_with(ARCHIVE)
}

pub fn write_archive<'a>(members: impl Iterator<Item = &'a Bytes>, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(ARCHIVE)?;
    for (index, member) in members.enumerate() {
        writeln!(out, "{:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`", format!("image{index}/"), 0, 0, 0, 644, member.len())?;
        out.write_all(member)?;
        out.write_all(&b"\n"[..member.len() % 2])?;
    }
    Ok(())
}
