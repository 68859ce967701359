//! Addresses in a module that is dropped in. Nothing of it is kept.

use axum::extract::{Request, State};
use dpc_analysis::kernels::position;
use dpc_core::source::Via;
use dpc_core::table::{ResolvedAddress, Status};
use maud::{Markup, html};

use super::frame::Page;
use super::link::Fields;
use super::upload::project_field;
use super::widgets::{self, choice, name, text_field};
use crate::access::Rights;
use crate::api::caller::Caller;
use crate::api::params::AddressParams;
use crate::api::problem::ApiResult;
use crate::api::state::App;
use crate::api::upload;

const ANSWERS_SHOWN: usize = 500;
const SPACES: [(&str, &str); 3] =
    [("", "Kernel offsets, or run-time with a base"), ("file", "File offsets"), ("runtime", "Run-time")];

pub async fn form(caller: Caller) -> ApiResult<Page> {
    let body = html! {
        p { "Find the source line of an instruction. The module is not stored." }
        (fields_form(project_field(&caller), &Fields::of(None)?))
    };
    Ok(Page::new("Look up an address", body))
}

fn fields_form(project: Markup, fields: &Fields) -> Markup {
    let field = |label, name, example| text_field(label, name, fields.get(name), example);
    html! { form.card method="post" action="/lookup" enctype="multipart/form-data" {
        label.file.whole { "Module: choose a binary, library or zebin, or drop it here" input type="file" name="module" required; }
        label { "Addresses" input name="ip" value=[fields.get("ip")] placeholder="0x9b0, 0x10" required; }
        (field("Kernel", "kernel", "all"))
        (choice("Addresses are", "address_space", fields.get("address_space"), SPACES.map(|(value, text)| (value, text.into()))))
        (field("Kernel's base", "kernel_base", "if run-time"))
        (field("Device", "device", "all"))
        (project)
        button { "Look up" }
    } }
}

pub async fn answer(State(app): State<App>, mut caller: Caller, request: Request) -> ApiResult<Page> {
    let project_choice = project_field(&caller);
    let files = upload::receive_for(&app, &mut caller, Rights::Read, request).await?;
    let permit = caller.read()?;
    let fields = Fields::of(Some(&files.query))?;
    let request = fields.parse::<AddressParams>()?.request(fields.parse()?)?;
    let found = app.services.lookups.in_upload(&permit, &files.single()?, &request).await?;
    let body = html! {
        (widgets::table("Answers", &["Address", "Kernel", "Source"], html! { @for hit in found.addresses().take(ANSWERS_SHOWN) { (row(&hit)) } }))
        @if found.count() > ANSWERS_SHOWN { p.notice { "These are the first " (ANSWERS_SHOWN) " of " (found.count()) " answers. Name a kernel to get fewer." } }
        (widgets::diagnostics(&found.diagnostics()))
        h2 { "Look up another" }
        (fields_form(project_choice, &fields))
    };
    Ok(Page::new("Source lines", body).under("/lookup".into(), "Lookup"))
}

fn row(hit: &ResolvedAddress<'_>) -> Markup {
    let answer = hit.answer("", false);
    let step = |word: &str, file: &str, line: u32, function: Option<&str>| {
        html! { div.quiet { (word) " " (widgets::place(file, line)) " " (name(function.unwrap_or(""))) } }
    };
    html! { tr {
        th.offset scope="row" { (format!("{:#x}", hit.ip)) }
        td { @if let Some(table) = hit.table { (name(&table.display_name())) " " span.quiet { (table.kernel.device) } } }
        td.prose {
            @if answer.status == Status::Resolved {
                strong { code { (position(answer.file, answer.line)) } }
                @if let Some(function) = answer.function { " in " (name(function)) }
                @match answer.via {
                    Via::Direct => {},
                    Via::None => { " " (widgets::badge("no user line")) },
                    via => { " " (widgets::badge(&format!("via {}", via.as_str()))) },
                }
            } @else { (widgets::badge(&answer.status.as_str().replace('_', " "))) }
            @if answer.frames.len() > 1 { @for (depth, frame) in answer.frames.iter().enumerate() {
                (step(if depth == 0 { "at" } else { "inlined at" }, frame.file, frame.line, frame.function))
            } }
            @for caller in &answer.callers { (step("called from", caller.file, caller.line, caller.function)) }
            @if let Some(twin) = answer.debug_twin { div.quiet { "The lines are from " (name(twin)) "." } }
            @if let Some(compiler) = answer.recompiled { div.quiet { "Compiled here by " (compiler) ". A driver may emit other code." } }
        }
    } }
}
