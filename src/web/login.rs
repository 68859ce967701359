//! Signing in with a token, and out again.

use axum::extract::{RawQuery, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use dpc_core::ErrorKind;
use maud::html;

use super::frame::Page;
use super::link::Fields;
use crate::api::problem::ApiResult;
use crate::api::state::App;
use crate::api::{body, guard};

const MAX_FORM: u64 = 4096;
const ATTRIBUTES: &str = "Path=/; HttpOnly; SameSite=Strict";

pub async fn form(RawQuery(query): RawQuery) -> ApiResult<Page> {
    Ok(page(&Fields::of(query.as_deref())?, None))
}

/// The page to go on to, which is never one of another site.
fn next(fields: &Fields) -> &str {
    let is_plain = |path: &str| path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    fields.get("next").filter(|path| path.starts_with('/') && !path.starts_with("//") && is_plain(path)).unwrap_or("/")
}

fn page(fields: &Fields, refusal: Option<&str>) -> Page {
    let body = html! {
        @if let Some(why) = refusal { p.notice.fail role="alert" { "You are not signed in: " (why) "." } }
        form.card.narrow method="post" action=(guard::LOGIN) {
            label { "Token" input type="password" name="token" required autofocus autocomplete="current-password"; }
            input type="hidden" name="next" value=(next(fields));
            button { "Sign in" }
        }
        p.quiet { "Whoever runs this server makes one with " code { "dwarf-parser-check token create" } "." }
    };
    Page::new("Sign in", body)
}

pub async fn sign_in(State(app): State<App>, request: Request) -> ApiResult<Response> {
    let is_secure = request.headers().get(header::ORIGIN).is_some_and(|from| from.as_bytes().starts_with(b"https://"));
    let form = body::in_memory(&app, request, MAX_FORM).await?;
    let fields = Fields::of(Some(&String::from_utf8_lossy(&form)))?;
    let token = fields.get("token").unwrap_or("").trim();
    let access = match app.services.authentication.authenticate(Some(token.into()), app.guard.options.may_be_open).await
    {
        Err(error) if error.kind == ErrorKind::Unauthorized => {
            return Ok((StatusCode::UNAUTHORIZED, page(&fields, Some(&error.message))).into_response());
        }
        outcome => outcome?,
    };
    // An open server has not checked the text, and needs no cookie.
    let secure = if is_secure { "; Secure" } else { "" };
    let cookie =
        access.token().map(|_| [(header::SET_COOKIE, format!("{}={token}; {ATTRIBUTES}{secure}", guard::COOKIE))]);
    Ok((cookie, Redirect::to(next(&fields))).into_response())
}

pub async fn sign_out() -> impl IntoResponse {
    ([(header::SET_COOKIE, format!("{}=; {ATTRIBUTES}; Max-Age=0", guard::COOKIE))], Redirect::to(guard::LOGIN))
}
