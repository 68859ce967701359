//! The one entry point for lookups.
//!
//! A lookup has four steps, each in its own file: `recompile`, `plan`, `decode` and `twins`.

mod cache;
mod decode;
mod environment;
mod loaded;
mod plan;
mod recompile;
mod relink;
mod request;
mod resolution;
mod twins;

use std::sync::Arc;

pub use cache::{SelectionKey, TableCache, TableKey};
pub use environment::Environment;
pub use loaded::LoadedModule;
pub use recompile::{Compiler, DeviceCode};
pub use relink::{KernelAddress, RelinkedImage};
pub use request::ResolveRequest;
pub use resolution::{Resolution, Window};
pub use twins::TwinSource;

use self::decode::Decoder;
use crate::Result;
use crate::module::{InMemory, Module, UnpackLimits};
use crate::source::SourceRules;

/// Answers lookups in one module.
///
/// A kernel is decoded when it is first asked for, and then kept. One symbolizer can serve many threads.
#[derive(Clone)]
pub struct Symbolizer {
    input: Input,
    environment: Environment,
}

#[derive(Clone)]
enum Input {
    Code(DeviceCode),
    /// The tables of an earlier lookup, such as those stored with a build.
    Tables(Arc<Resolution>),
}

impl Symbolizer {
    /// Reads a zebin, or a fat binary, executable, library, object or archive that holds some.
    ///
    /// # Errors
    /// If the bytes hold no device code, are damaged, or unpack to more than 8 GiB or 500 times their size.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        let module = Module::parse(bytes.into(), &InMemory, UnpackLimits::DEFAULT)?;
        let environment =
            Environment { cache: Some(Arc::new(cache::UnboundedCache::default())), ..Environment::default() };
        Ok(Self::new(LoadedModule::new("the module", module), environment))
    }

    /// Finds the source position of each address that `request` asks for.
    ///
    /// An address that no instruction holds is no error: its location has the status `OutOfRange`.
    ///
    /// # Errors
    /// If the request fits no kernel, or is ambiguous, or the module holds only SPIR-V.
    pub fn resolve(&self, request: &ResolveRequest) -> Result<Resolution> {
        let decoder = Decoder::new(&self.environment, request);
        let mut resolution = match &self.input {
            Input::Code(code) => {
                let code = recompile::for_request(code, request, &self.environment)?;
                let plan = plan::for_module(&code.module, request, &self.environment)?;
                let tables = decoder.decode(&code, &plan.kernels, plan.located.as_deref())?;
                Resolution { located: plan.located, ..tables }
            }
            Input::Tables(earlier) => earlier.narrowed(plan::for_tables(earlier, request, &self.environment)?),
        };
        twins::add_missing_lines(&mut resolution, request, &self.environment, &decoder)?;
        Ok(resolution.with_warnings_of(request))
    }
}

/// What the other crates of this workspace need.
#[doc(hidden)]
impl Symbolizer {
    pub fn new(module: Arc<LoadedModule>, environment: Environment) -> Self {
        Self { input: Input::Code(DeviceCode { module, compiler: None }), environment }
    }

    /// Answers from tables that were decoded before. Only a debug twin is decoded anew.
    pub fn over_tables(earlier: Arc<Resolution>, environment: Environment) -> Self {
        Self { input: Input::Tables(earlier), environment }
    }

    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// What [`Self::resolve`] gives, if that takes no more than reading the cache. An async caller tries this first.
    pub fn resolve_cached(&self, request: &ResolveRequest) -> Option<Resolution> {
        let Input::Code(code) = &self.input else { return None };
        if recompile::target_device(code, request).is_some() {
            return None;
        }
        let plan = plan::cached(&code.module, request, &self.environment)?;
        let cached = Decoder::new(&self.environment, request).cached_with_debug_info(code, &plan.kernels)?;
        Some(Resolution { located: plan.located, ..cached }.with_warnings_of(request))
    }

    /// The device that the module's SPIR-V has to be compiled for to answer `request`, if any.
    pub fn needs_compiling_for<'a>(&self, request: &'a ResolveRequest) -> Option<&'a str> {
        self.code().ok().and_then(|code| recompile::target_device(code, request))
    }

    /// For an async caller, which does the compiling that [`Self::needs_compiling_for`] asks for in its own time.
    pub fn with_code(&self, code: DeviceCode) -> Self {
        Self { input: Input::Code(code), environment: self.environment.clone() }
    }

    /// Takes the first step alone, for a caller that resolves several times.
    pub fn compiled_for(&self, request: &ResolveRequest) -> Result<Self> {
        Ok(self.with_code(recompile::for_request(self.code()?, request, &self.environment)?))
    }

    /// Finds the errors in `request` that show without compiling or decoding anything.
    pub fn check(&self, request: &ResolveRequest) -> Result<()> {
        if self.needs_compiling_for(request).is_none() {
            plan::for_module(&self.code()?.module, request, &self.environment)?;
        }
        plan::check_size(request, 1, &self.environment)
    }

    /// The request's rules, followed by the environment's.
    pub fn rules_for(&self, request: &ResolveRequest) -> Arc<SourceRules> {
        self.environment.rules_for(request)
    }

    /// The chosen kernels' image as a plain ELF file.
    pub fn relink(&self, request: &ResolveRequest) -> Result<RelinkedImage> {
        let code = recompile::for_request(self.code()?, request, &self.environment)?;
        relink::relink(&code.module, &request.selector)
    }

    pub fn code(&self) -> Result<&DeviceCode> {
        match &self.input {
            Input::Code(code) => Ok(code),
            Input::Tables(_) => Err(crate::Error::internal("stored tables hold no code")),
        }
    }
}
