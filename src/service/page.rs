//! Cuts long lists into pages.

use dpc_core::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// An answer with up to this many locations is formatted in one piece.
pub const SENT_AT_ONCE: usize = 64;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 10_000;

/// A page of a list.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    /// This page's part of the list.
    pub items: Vec<T>,
    /// Pass it as `cursor` for the next page. Null on the last.
    #[schema(required)]
    pub next: Option<String>,
}

#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next` of the page before.
    pub cursor: Option<String>,
    /// Items on a page; 100 unless given.
    #[param(minimum = 1, maximum = 10000)]
    pub limit: Option<usize>,
}

impl Paging {
    pub fn first(limit: usize) -> Self {
        Self { cursor: None, limit: Some(limit) }
    }

    /// The first page, of the largest size.
    pub fn largest() -> Self {
        Self::first(MAX_LIMIT)
    }

    /// What asks for the page after `page`, if there is one.
    pub fn following<T>(&self, page: &Page<T>) -> Option<Self> {
        page.next.clone().map(|cursor| Self { cursor: Some(cursor), limit: self.limit })
    }

    pub fn limit(&self) -> Result<usize> {
        match self.limit.unwrap_or(DEFAULT_LIMIT) {
            limit @ 1..=MAX_LIMIT => Ok(limit),
            _ => Err(Error::invalid(Code::BadRequest, format!("`limit` must be from 1 to {MAX_LIMIT}"))),
        }
    }

    /// For lists that are newest first: the id that the page starts below. `~` sorts after every id.
    pub fn before(&self) -> &str {
        self.cursor.as_deref().unwrap_or("~")
    }

    /// A cursor of this route's own form, or `start` where none was given.
    pub fn position<'a, T>(&'a self, start: T, parse: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let position = self.cursor.as_deref().map_or(Some(start), parse);
        position.ok_or_else(|| Error::invalid(Code::BadRequest, "`cursor` is not the `next` of an earlier page"))
    }
}

impl<T> Page<T> {
    /// `items` were fetched with one more than `limit`, which shows whether another page follows.
    pub fn cut(mut items: Vec<T>, limit: usize, cursor: impl FnOnce(&T) -> String) -> Self {
        let has_more = items.len() > limit;
        items.truncate(limit);
        Self { next: items.last().filter(|_| has_more).map(cursor), items }
    }
}
