//! Reads the fields that the dashboard's forms send.

use dpc_core::Result;
use serde::de::DeserializeOwned;

use super::link::encoded;
use crate::api::extract::parse_query;

/// The fields of a form or a query string, in order. A browser also sends those left empty, which are dropped here.
#[derive(Default)]
pub struct FormFields(Vec<FilledField>);

#[derive(Clone)]
struct FilledField {
    name: String,
    value: String,
}

impl FormFields {
    /// Reads a URL's query string, if it has one.
    pub fn from_query(query: Option<&str>) -> Result<Self> {
        Self::from_encoded(query.unwrap_or(""))
    }

    /// Reads URL-encoded text, such as `a=1&b=2`.
    pub fn from_encoded(text: &str) -> Result<Self> {
        let pairs: Vec<(String, String)> = parse_query(text)?;
        let filled = pairs.into_iter().filter(|(_, value)| !value.is_empty());
        Ok(Self(filled.map(|(name, value)| FilledField { name, value }).collect()))
    }

    /// Returns every value of a field that may be repeated.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |field| field.name == name).map(|field| field.value.as_str())
    }

    /// Returns a field's first value.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    /// Parses the fields as the API parses its query parameters.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        parse_query(&self.to_query())
    }

    pub fn to_query(&self) -> String {
        let pairs = self.0.iter().map(|field| format!("{}={}", encoded(&field.name), encoded(&field.value)));
        pairs.collect::<Vec<_>>().join("&")
    }

    pub fn without(&self, names: &[&str]) -> Self {
        Self(self.0.iter().filter(|field| !names.contains(&field.name.as_str())).cloned().collect())
    }

    /// Returns the same fields with these names set to these values.
    pub fn with(&self, changed: &[(&str, &str)]) -> Self {
        let mut fields = self.without(&Vec::from_iter(changed.iter().map(|&(name, _)| name)));
        fields.0.extend(changed.iter().map(|&(name, value)| FilledField { name: name.into(), value: value.into() }));
        fields
    }

    /// Returns the same fields for another page of the list. `None` is the first page.
    pub fn with_cursor(&self, cursor: Option<&str>) -> Self {
        cursor.map_or_else(|| self.without(&["cursor"]), |cursor| self.with(&[("cursor", cursor)]))
    }
}
