//! Signs a browser in with a token, and out again.

use axum::extract::{RawQuery, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use dpc_core::ErrorKind;
use maud::html;

use super::form_fields::FormFields;
use super::layout::HtmlPage;
use crate::api::problem::ApiResult;
use crate::api::state::App;
use crate::api::{body, guard};

const MAX_FORM_BYTES: u64 = 4096;
const COOKIE_ATTRIBUTES: &str = "Path=/; HttpOnly; SameSite=Strict";

pub async fn form(RawQuery(query): RawQuery) -> ApiResult<HtmlPage> {
    Ok(page(&FormFields::from_query(query.as_deref())?, None))
}

/// Returns where to go after signing in, which is never a page of another site.
fn next_path(fields: &FormFields) -> &str {
    fields.get("next").filter(|path| is_local_path(path)).unwrap_or("/")
}

fn is_local_path(path: &str) -> bool {
    // A browser reads `//host` as another site. It also takes `\` for `/`, and drops tabs and line breaks.
    let is_plain = path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    path.starts_with('/') && !path.starts_with("//") && is_plain
}

fn page(fields: &FormFields, refusal: Option<&str>) -> HtmlPage {
    let body = html! {
        @if let Some(reason) = refusal { p.notice.fail role="alert" { "You are not signed in: " (reason) "." } }
        form.card.narrow method="post" action=(guard::LOGIN) {
            label { "Token" input type="password" name="token" required autofocus autocomplete="current-password"; }
            input type="hidden" name="next" value=(next_path(fields));
            button { "Sign in" }
        }
        p.quiet { "Whoever runs this server makes one with " code { "dwarf-parser-check token create" } "." }
    };
    HtmlPage::new("Sign in", body)
}

pub async fn sign_in(State(app): State<App>, request: Request) -> ApiResult<Response> {
    let origin = request.headers().get(header::ORIGIN);
    let is_secure = origin.is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
    let form = body::in_memory(&app, request, MAX_FORM_BYTES).await?;
    let fields = FormFields::from_encoded(&String::from_utf8_lossy(&form))?;
    let token = fields.get("token").unwrap_or("").trim();
    let may_be_open = app.guard.options.may_be_open;
    let access = match app.services.authentication.authenticate(Some(token.into()), may_be_open).await {
        Err(error) if error.kind == ErrorKind::Unauthorized => {
            return Ok((StatusCode::UNAUTHORIZED, page(&fields, Some(&error.message))).into_response());
        }
        outcome => outcome?,
    };
    let redirect = Redirect::to(next_path(&fields));
    if access.token().is_none() {
        // An open server has not checked the token, and needs no cookie.
        return Ok(redirect.into_response());
    }
    let secure = if is_secure { "; Secure" } else { "" };
    let cookie = format!("{}={token}; {COOKIE_ATTRIBUTES}{secure}", guard::COOKIE);
    Ok(([(header::SET_COOKIE, cookie)], redirect).into_response())
}

pub async fn sign_out() -> impl IntoResponse {
    let expired_cookie = format!("{}=; {COOKIE_ATTRIBUTES}; Max-Age=0", guard::COOKIE);
    ([(header::SET_COOKIE, expired_cookie)], Redirect::to(guard::LOGIN))
}
