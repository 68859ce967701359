//! A lookup in a build that a server holds, in place of a local file.

use std::io::Write;

use dpc_core::table::AddressSpace;
use dpc_core::{Code, Diagnostic, Error, ResolveRequest, Result};
use reqwest::Method;

use super::client::{ServerArgs, ServerClient, failed};
use super::{ExitStatus, block_on, output};

/// They go in the request's URL.
const MAX_ADDRESSES: usize = 2000;

#[derive(clap::Args)]
#[command(next_help_heading = "Lookups on a server")]
pub struct RemoteArgs {
    /// Ask this server, in place of reading --dwarf-file
    #[arg(long, value_name = "URL", conflicts_with_all = ["dwarf_file", "reference", "debug_file", "backend", "project_root", "path_map", "exclude", "origin_rule"])]
    pub server: Option<String>,
    /// The build's commit, or at least its first seven hex digits [default: the latest build of any branch]
    #[arg(long, requires = "server")]
    commit: Option<String>,
    /// The build's branch
    #[arg(long, requires = "server")]
    branch: Option<String>,
    /// A label of the build, where a commit has several
    #[arg(long, value_name = "NAME=VALUE", requires = "server")]
    label: Vec<String>,
    #[command(flatten)]
    access: ServerArgs,
}

#[derive(serde::Deserialize)]
struct DiagnosticsOnly {
    diagnostics: Vec<Diagnostic>,
}

impl RemoteArgs {
    /// Prints the server's answer. `style` has the parameters that choose its form, besides `format`.
    pub fn look_up(
        &self,
        server: &str,
        request: &ResolveRequest,
        format: &str,
        style: &[(&str, bool)],
    ) -> Result<ExitStatus> {
        if request.ips.as_ref().is_some_and(|ips| ips.len() > MAX_ADDRESSES) {
            let message = format!("ask a server for at most {MAX_ADDRESSES} addresses at once, or use --all-ips");
            return Err(Error::too_large(Code::TooManyAddresses, message));
        }
        let space = match request.effective_address_space() {
            _ if request.ips.is_none() => "kernel",
            AddressSpace::Kernel => "kernel",
            AddressSpace::File => "file",
            AddressSpace::Runtime => "runtime",
        };
        let given = [
            ("commit", self.commit.clone()),
            ("branch", self.branch.clone()),
            ("device", request.selector.device.clone()),
            ("image", request.selector.image.map(|image| image.to_string())),
            ("kernel_base", request.kernel_base.filter(|_| request.ips.is_some()).map(|base| base.0.to_string())),
            ("address_space", Some(space.into())),
        ];
        let mut pairs: Vec<(&str, String)> =
            given.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        pairs.extend(self.label.iter().map(|label| ("label", label.clone())));
        pairs.extend(request.selector.kernels.iter().map(|name| ("kernel", name.clone())));
        pairs.extend(request.ips.iter().flatten().map(|ip| ("ip", format!("{ip:#x}"))));
        block_on(async {
            let client = ServerClient::new(server, &self.access)?;
            let path = ["projects", &self.access.project, "resolve"];
            let ask = || client.request(Method::GET, &path).query(&pairs);
            let all = [("all_ips", request.ips.is_none())];
            let mut reply =
                client.send(async || Ok(ask().query(&all).query(&[("format", format)]).query(style))).await?;
            while let Some(piece) = reply.chunk().await.map_err(failed)? {
                std::io::stdout().write_all(&piece)?;
            }
            // Only JSON holds the diagnostics. They are about kernels, so one address of each stands for all.
            if format != "json" {
                let any = if request.ips.is_none() { &[("ip", "0")][..] } else { &[] };
                let reply = client.send(async || Ok(ask().query(any))).await?;
                output::warn(&reply.json::<DiagnosticsOnly>().await.map_err(failed)?.diagnostics);
            }
            Ok(ExitStatus::Done)
        })
    }
}
