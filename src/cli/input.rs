//! The flags that name a module and say how to read it. A command takes only the groups that it acts on.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bytes::Bytes;
use dpc_core::backend::{self, CancelToken};
use dpc_core::module::disk::{self, DiskScratch};
use dpc_core::module::{Module, Scratch, UnpackLimits};
use dpc_core::resolver::{Query, Resolution, Resolver};
use dpc_core::source::{OriginRule, PathMap, SourceRules};
use dpc_core::table::{self, AddressSpace, KernelSelector};
use dpc_core::{Code, Error, Result, RuntimeAddress};
use dpc_tools::Backends;

use super::tools::ToolArgs;
use super::units::parse_size;
use super::{choices, output};
use crate::service::recompile;

#[derive(clap::Args)]
pub struct InputArgs {
    #[command(flatten)]
    pub module: ModuleArgs,
    /// What decodes the module: gimli, ocloc, iga, llvm, libdw, libdwarf or command
    #[arg(long, default_value = backend::DEFAULT)]
    pub backend: String,
    #[command(flatten)]
    pub rules: RuleArgs,
}

#[derive(clap::Args)]
pub struct LineArgs {
    #[command(flatten)]
    pub own: InputArgs,
    /// A -g build of the same code, for kernels that have no debug info
    #[arg(long, value_name = "FILE")]
    debug_file: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::Args)]
pub struct PlacingArgs {
    /// What the addresses are relative to [default: kernel, or runtime with --kernel-base; a reference's is worked out]
    #[arg(long, value_name = "SPACE", ignore_case = true, value_parser = choices::address_space())]
    pub address_space: Option<AddressSpace>,
    /// The run-time address of the kernel's first instruction
    #[arg(long, value_name = "ADDRESS", value_parser = table::parse_runtime_address)]
    pub kernel_base: Option<RuntimeAddress>,
}

#[derive(clap::Args)]
pub struct ModuleArgs {
    /// The module: a zebin, fat binary, executable, library, object or legacy file (- for standard input)
    #[arg(long, short = 'f', value_name = "FILE")]
    pub dwarf_file: Option<PathBuf>,
    /// A kernel's name: mangled, demangled, or a part that only one has [default: all kernels]
    #[arg(long, short)]
    pub kernel: Vec<String>,
    /// Only code for this device, such as bmg; SPIR-V is compiled for it
    #[arg(long)]
    pub device: Option<String>,
    /// Only the device image at this position
    #[arg(long, value_name = "N")]
    pub image: Option<u32>,
    #[command(flatten)]
    pub limits: UnpackArgs,
    #[command(flatten)]
    pub tools: ToolArgs,
    #[arg(skip)]
    backends: OnceLock<Backends>,
}

#[derive(clap::Args)]
pub struct RuleArgs {
    /// A folder of your own code, as the build saw it; frames under one are preferred
    #[arg(long, value_name = "FOLDER")]
    pub project_root: Vec<String>,
    /// A folder or pattern that is not your code, such as third_party
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<String>,
    /// Says whose the matching files are: user, system or generated
    #[arg(long, value_name = "PATTERN=ORIGIN")]
    pub origin_rule: Vec<OriginRule>,
    /// Rewrites a folder of the build machine
    #[arg(long, value_name = "FROM=TO")]
    pub path_map: Vec<PathMap>,
}

impl RuleArgs {
    /// As the API's query parameters.
    pub fn query(&self) -> impl Iterator<Item = (&'static str, String)> {
        let roots = self.project_root.iter().map(|root| ("project_root", root.clone()));
        let excludes = self.exclude.iter().map(|pattern| ("exclude", pattern.clone()));
        let rules =
            self.origin_rule.iter().map(|rule| ("origin_rule", format!("{}={}", rule.pattern, rule.origin.as_str())));
        roots
            .chain(excludes)
            .chain(rules)
            .chain(self.path_map.iter().map(|map| ("path_map", format!("{}={}", map.from, map.to))))
    }

    pub fn rules(&self) -> SourceRules {
        SourceRules {
            project_roots: self.project_root.clone(),
            excludes: self.exclude.clone(),
            origin_rules: self.origin_rule.clone(),
            path_maps: self.path_map.clone(),
        }
    }
}

#[derive(clap::Args)]
pub struct UnpackArgs {
    /// The most that one module may unpack to
    #[arg(long, env = "DPC_MAX_UNPACKED", value_name = "SIZE", default_value = "8GiB", value_parser = parse_size, hide_short_help = true)]
    max_unpacked: u64,
    /// The most that a module may grow by unpacking, as a factor
    #[arg(long, env = "DPC_MAX_EXPANSION", value_name = "N", default_value_t = UnpackLimits::DEFAULT.expansion, hide_short_help = true)]
    max_expansion: u64,
    /// The most containers inside each other
    #[arg(long, env = "DPC_MAX_NESTING", value_name = "N", default_value_t = UnpackLimits::DEFAULT.nesting, hide_short_help = true)]
    max_nesting: u32,
}

impl UnpackArgs {
    pub fn limits(&self) -> UnpackLimits {
        UnpackLimits { unpacked: self.max_unpacked, expansion: self.max_expansion, nesting: self.max_nesting }
    }
}

/// A file's bytes, or those of standard input for `-`.
pub fn read(path: &Path) -> Result<Bytes> {
    let scratch = DiskScratch::default();
    let bytes = if path == Path::new("-") {
        scratch.store(&mut std::io::stdin())
    } else {
        File::open(path).and_then(|file| disk::map(&file, &scratch))
    };
    bytes.map_err(|error| Error::from(error).about(path.display()))
}

pub fn read_module(path: &Path, limits: UnpackLimits) -> Result<Module> {
    Module::parse(read(path)?, &DiskScratch::default(), limits).map_err(|error| error.about(path.display()))
}

impl ModuleArgs {
    pub fn selector(&self) -> KernelSelector {
        KernelSelector { kernels: self.kernel.clone(), device: self.device.clone(), image: self.image }
    }

    /// Every instruction of the chosen kernels.
    pub fn query(&self) -> Query {
        Query { selector: self.selector(), ..Query::default() }
    }

    fn read(&self) -> Result<Module> {
        let missing = || Error::invalid(Code::NoModule, "name the module with --dwarf-file FILE");
        read_module(self.dwarf_file.as_deref().ok_or_else(missing)?, self.limits.limits())
    }

    pub fn backends(&self) -> &Backends {
        self.backends.get_or_init(|| self.tools.backends())
    }

    /// The module or, where only its SPIR-V can serve `--device`, what that compiles to and the compiler's version.
    pub fn code(&self) -> Result<(Module, Option<String>)> {
        let module = self.read()?;
        let Some(device) = self.device.as_deref().filter(|device| recompile::is_needed(&module, device)) else {
            return Ok((module, None));
        };
        let compiled = recompile::recompile(&module, device, self.backends(), &CancelToken::default())?;
        Ok((Module::parse(compiled.bytes, &DiskScratch::default(), self.limits.limits())?, Some(compiled.compiler)))
    }
}

impl InputArgs {
    /// With the lines of `debug_file` where a kernel has none.
    pub fn resolve(&self, query: &Query, debug_file: Option<&Path>) -> Result<Resolution> {
        let _progress = output::spinner("resolving");
        let (rules, cancel) = (self.rules.rules(), CancelToken::default());
        let backend = self.module.backends().require(&self.backend)?;
        let (module, compiler) = self.module.code()?;
        let resolver =
            Resolver { module: &module, backend, rules: &rules, cancel: &cancel, recompiled: compiler.as_deref() };
        let (mut resolution, _) = resolver.resolve(query)?;
        if let Some(path) = debug_file {
            let debug = read_module(path, self.module.limits.limits())?;
            resolution.borrow_lines(
                &Resolver { module: &debug, recompiled: None, ..resolver },
                &path.display().to_string(),
            )?;
        }
        Ok(resolution)
    }
}

impl LineArgs {
    pub fn resolve(&self, query: &Query) -> Result<Resolution> {
        self.own.resolve(query, self.debug_file.as_deref())
    }

    pub fn query(&self) -> Query {
        self.own.module.query()
    }
}
