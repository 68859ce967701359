//! Decompression within a budget.

use std::io::{self, Read};

use bytes::Bytes;

use super::malformed;
use crate::{Code, Error, Result, Setting};

/// Where unpacked bytes are kept.
pub trait Scratch: Sync {
    /// Reads `source` to its end.
    fn store(&self, source: &mut dyn Read) -> io::Result<Bytes>;
}

pub struct InMemory;

impl Scratch for InMemory {
    fn store(&self, source: &mut dyn Read) -> io::Result<Bytes> {
        let mut bytes = Vec::new();
        source.read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct UnpackLimits {
    /// Bytes unpacked from one module, over all its layers.
    pub unpacked: u64,
    /// Unpacked bytes per byte of the module.
    pub expansion: u64,
    /// Containers inside containers.
    pub nesting: u32,
}

impl UnpackLimits {
    pub const DEFAULT: Self = Self { unpacked: 8 << 30, expansion: 500, nesting: 8 };
}

/// Small files can have any ratio: a block of padding packs to almost nothing.
const ALWAYS_ALLOWED: u64 = 1 << 20;
/// The largest window that the `zstd` command reads by default.
const WINDOW_LOG: u32 = 27;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Gzip,
    Zlib,
    Zstd,
}

pub struct Unpacker<'a> {
    space: &'a dyn Scratch,
    pub limits: UnpackLimits,
    allowed: u64,
    pub used: u64,
}

impl<'a> Unpacker<'a> {
    pub fn new(space: &'a dyn Scratch, limits: UnpackLimits, module_size: usize) -> Self {
        let by_ratio = limits.expansion.saturating_mul(module_size as u64).max(ALWAYS_ALLOWED);
        Self { space, limits, allowed: by_ratio.min(limits.unpacked), used: 0 }
    }

    /// Unpacks the stream that `input` starts with, and moves `input` past it.
    pub fn unpack(&mut self, codec: Codec, input: &mut &[u8]) -> Result<Bytes> {
        let left = self.allowed - self.used;
        let mut stream = Stream { codec, input, frame: None, failure: None };
        let mut capped = (&mut stream).take(left.saturating_add(1));
        let kept = self.space.store(&mut capped);
        // A stream that fails in the end has cost as much as one that does not.
        self.used += left.min(left.saturating_add(1) - capped.limit());
        if let Some(cause) = stream.failure {
            return Err(malformed(format!("compressed data cannot be unpacked ({cause})")));
        }
        let bytes = kept?;
        if bytes.len() as u64 > left {
            return Err(self.refusal());
        }
        *input = stream.input;
        Ok(bytes)
    }

    fn refusal(&self) -> Error {
        let UnpackLimits { unpacked, expansion, .. } = self.limits;
        if self.allowed == unpacked {
            let message = format!("the module unpacks to more than {unpacked} bytes; raise {}", Setting::MaxUnpacked);
            return Error::too_large(Code::UnpackedTooLarge, message);
        }
        let message = format!(
            "the module unpacks to more than {expansion} times its size; send it unpacked or raise {}",
            Setting::MaxExpansion
        );
        Error::too_large(Code::ExpansionTooLarge, message)
    }
}

/// The first bytes of a stream, or none if it is not one.
pub fn peek(codec: Codec, input: &[u8]) -> Vec<u8> {
    // Enough for the largest block, and no more, since any number of empty ones may come first.
    let (mut head, input) = (Vec::new(), &input[..input.len().min(1 << 18)]);
    let read = Stream { codec, input, frame: None, failure: None }.take(32).read_to_end(&mut head);
    read.map(|_| head).unwrap_or_default()
}

pub const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";
pub const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

/// Whether `input` starts with a zstd frame, or with the skippable kind that parallel compressors put first.
pub fn is_zstd(input: &[u8]) -> bool {
    input.starts_with(ZSTD_MAGIC) || matches!(input, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

enum Frame<'a> {
    Gzip(flate2::bufread::GzDecoder<&'a [u8]>),
    Zlib(flate2::bufread::ZlibDecoder<&'a [u8]>),
    Zstd(zstd::Decoder<'static, &'a [u8]>),
}

/// Frames that follow each other directly. Unlike the libraries' own readers it stops at other data without an error,
/// because a host file's section goes on after the stream.
struct Stream<'a> {
    codec: Codec,
    input: &'a [u8],
    frame: Option<Frame<'a>>,
    /// Tells a fault in the data from one in the space that it is unpacked into.
    failure: Option<String>,
}

impl Stream<'_> {
    fn read_frames(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let frame = match (&mut self.frame, self.codec) {
                (Some(frame), _) => frame,
                (none, Codec::Gzip) => none.insert(Frame::Gzip(flate2::bufread::GzDecoder::new(self.input))),
                (none, Codec::Zlib) => none.insert(Frame::Zlib(flate2::bufread::ZlibDecoder::new(self.input))),
                (none, Codec::Zstd) => {
                    let mut decoder = zstd::Decoder::with_buffer(self.input)?.single_frame();
                    decoder.window_log_max(WINDOW_LOG)?;
                    none.insert(Frame::Zstd(decoder))
                }
            };
            let (count, rest, more) = match frame {
                Frame::Gzip(frame) => (frame.read(buffer)?, *frame.get_ref(), frame.get_ref().starts_with(GZIP_MAGIC)),
                Frame::Zlib(frame) => (frame.read(buffer)?, *frame.get_ref(), false),
                Frame::Zstd(frame) => (frame.read(buffer)?, *frame.get_ref(), is_zstd(frame.get_ref())),
            };
            self.input = rest;
            if count > 0 || !more || buffer.is_empty() {
                return Ok(count);
            }
            self.frame = None;
        }
    }
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_frames(buffer).inspect_err(|error| self.failure = Some(error.to_string()))
    }
}
