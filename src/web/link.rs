//! The pages' addresses, and the query strings that their forms send.

use dpc_core::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;

use crate::api::extract::parse_query;
use crate::ids::{ComparisonId, JobId, Project};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub fn encoded(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

pub fn project(name: &Project) -> String {
    format!("/projects/{}", encoded(name))
}

pub fn build(id: &str) -> String {
    format!("/builds/{id}")
}

pub fn listing(job: &JobId, kernel: &str, image: u32, comparison: Option<&ComparisonId>) -> String {
    let comparison = comparison.map(|id| format!("&comparison={id}")).unwrap_or_default();
    format!("/jobs/{job}/listing?kernel={}&image={image}{comparison}", encoded(kernel))
}

/// The instruction of a listing that holds `offset`, or is nearest to it.
pub fn instruction(listing: &str, offset: i64) -> String {
    format!("{listing}&at={}#at", offset.max(0))
}

/// A query string without the fields that were left empty, which a browser sends all the same.
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn of(query: Option<&str>) -> Result<Self> {
        let pairs: Vec<(String, String)> = parse_query(query.unwrap_or(""))?;
        Ok(Self(pairs.into_iter().filter(|(_, value)| !value.is_empty()).collect()))
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        parse_query(&self.query())
    }

    pub fn query(&self) -> String {
        let pairs = self.0.iter().map(|(name, value)| format!("{}={}", encoded(name), encoded(value)));
        pairs.collect::<Vec<_>>().join("&")
    }

    pub fn without(&self, names: &[&str]) -> Self {
        Self(self.0.iter().filter(|(name, _)| !names.contains(&name.as_str())).cloned().collect())
    }

    /// The same fields, for another page of the list.
    pub fn at(&self, cursor: Option<&str>) -> Self {
        let mut fields = self.without(&["cursor"]);
        fields.0.extend(cursor.map(|cursor| ("cursor".into(), cursor.into())));
        fields
    }
}
