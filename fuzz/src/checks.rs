//! What each target does with its input, and what must hold afterwards.

use std::path::Path;
use std::sync::{Arc, LazyLock, Once};

use bytes::Bytes;
use dpc_core::backend::gimli::Gimli;
use dpc_core::backend::{Backend, CancelToken};
use dpc_core::module::{InMemory, KernelId, Module, UnpackLimits, ZebinParts, ZebinSection, ZebinSymbol, elf};
use dpc_core::source::SourceRules;
use dpc_core::stored;
use dpc_core::table::{self, KernelTable, ResolvedAddress};
use dpc_tools::Backends;

use crate::replay::Replay;

const LIMITS: UnpackLimits = UnpackLimits { unpacked: 4 << 20, ..UnpackLimits::DEFAULT };
/// What the replayed tools are asked about.
const ASKED: &[u8] = include_bytes!("../../testdata/modules/twins-bmg.zebin");

fn parse(bytes: &[u8]) -> Option<Module> {
    Module::parse(Bytes::copy_from_slice(bytes), &InMemory, LIMITS).ok()
}

fn tables(module: &Module, backend: &dyn Backend) -> Vec<KernelTable> {
    static ONE_THREAD: Once = Once::new();
    ONE_THREAD
        .call_once(|| rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap());
    let kernels: Vec<KernelId> = module.kernel_ids().collect();
    let run = backend.decode(module, &kernels, &CancelToken::default());
    run.map_or(Vec::new(), |run| table::attribute(run.kernels, &SourceRules::default(), backend.name()))
}

/// Every answer can be shown, and the stored form reads back the same.
fn exercise(table: &KernelTable) {
    table.summary();
    for run in table.rows.chunk_by(|a, b| a.attribution == b.attribution) {
        assert_eq!(table.row_at(run[0].offset.into()).map(|index| table.rows[index]), Some(run[0]));
        std::hint::black_box(ResolvedAddress::of_row(table, run[0]).answer("", true));
    }
    let stored = stored::encode(&[table.clone().into()]).unwrap();
    assert!(stored::decode(&stored).unwrap()[0] == *table, "the table changed in storage");
}

pub fn containers(input: &[u8]) {
    let Some(module) = parse(input) else { return };
    if module.images.is_empty() {
        return;
    }
    let mut stored = Vec::new();
    module.write_device_parts(&mut stored).unwrap();
    let again = Module::parse(stored.into(), &InMemory, UnpackLimits { expansion: u64::MAX, ..LIMITS }).unwrap();
    let code = |module: &Module| module.kernel_ids().map(|id| (id, module.kernel(id).code.clone())).collect::<Vec<_>>();
    assert!(code(&again) == code(&module), "the stored images read back as others");
}

pub fn relocation(input: &[u8]) {
    let Some(module) = parse(input) else { return };
    tables(&module, &Gimli).iter().for_each(exercise);
    for kernel in module.images.iter().filter_map(|image| image.kernels.first()) {
        if let Ok(relinked) = kernel.relink() {
            elf::Elf::parse(&relinked.elf.into()).unwrap();
        }
    }
}

/// The input is a kernel's code. Its first eight bytes also place two functions, and two loads of their addresses.
pub fn instructions(input: &[u8]) {
    let Some(head) = input.first_chunk::<8>() else { return };
    let at = |index: usize| u64::from(u16::from_le_bytes([head[2 * index], head[2 * index + 1]]));
    let load = |symbol| elf::Relocation { offset: at(symbol + 1), kind: 2, symbol, addend: None };
    let function = |name: &str, value| ZebinSymbol { name: name.into(), section: Some(0), value, is_function: true };
    let mut parts = ZebinParts::default();
    let relocations = vec![load(1), load(2)];
    parts.sections.push(ZebinSection { name: ".text.k".into(), kind: 1, address: 0, data: input.into(), relocations });
    let null = ZebinSymbol { name: String::new(), section: None, value: 0, is_function: false };
    parts.symbols = vec![null, function("f", at(0)), function("g", at(1))];
    let module = parse(&parts.write().unwrap()).unwrap();
    let kernel = &module.images[0].kernels[0];
    let (instructions, mut end) = (kernel.instructions(), 0);
    for instruction in &instructions {
        assert!(instruction.offset >= end && instruction.offset % 8 == 0);
        end = instruction.offset + u32::from(instruction.size);
    }
    assert!(end as usize <= input.len());
    for call in kernel.calls(&instructions).calls {
        assert!(instructions.binary_search_by_key(&call.offset, |instruction| instruction.offset).is_ok());
    }
    tables(&module, &Gimli).iter().for_each(exercise);
}

/// With `DPC_FUZZ_SEEDS` set, the input is a module, and its tables are saved in that folder as seeds.
pub fn encoding(input: &[u8]) {
    if let Some((folder, module)) = std::env::var_os("DPC_FUZZ_SEEDS").and_then(|folder| Some((folder, parse(input)?)))
    {
        for table in tables(&module, &Gimli) {
            std::fs::write(Path::new(&folder).join(&table.fingerprint), stored::serialize(&table).unwrap()).unwrap();
        }
    }
    stored::deserialize(input).iter().for_each(exercise);
}

pub fn references(input: &[u8]) {
    let Ok(reference) = dpc_analysis::reference::parse(input) else { return };
    for row in &reference.rows {
        assert!((row.kernel as usize) < reference.kernels.len());
        let files = [Some(row.position), row.answer].into_iter().filter_map(|position| position?.file);
        files.for_each(|file| assert!((file as usize) < reference.files.len()));
    }
    for column in &reference.weights {
        assert_eq!(column.values.len(), reference.rows.len());
        assert!(column.values.iter().all(|value| value.is_finite()));
    }
}

/// The first line names the backend, and the rest is what its tool prints. dwarfdump runs twice; a form feed parts them.
pub fn tool_output(input: &[u8]) {
    static MODULE: LazyLock<Module> = LazyLock::new(|| parse(ASKED).unwrap());
    let named = |name: &'static str| Some((name, input.strip_prefix(name.as_bytes())?.strip_prefix(b"\n")?));
    let Some((name, rest)) = ["ocloc", "iga", "llvm", "libdw", "libdwarf", "command"].into_iter().find_map(named)
    else {
        return;
    };
    let printed = rest.splitn(if name == "libdwarf" { 2 } else { 1 }, |&byte| byte == 0x0c).map(Vec::from).collect();
    let backends = Backends::with_runner(Arc::new(Replay { printed }));
    tables(&MODULE, backends.get(name).unwrap()).iter().for_each(exercise);
}
