//! Reads the product's JSON output.

use serde_json::Value;

/// Accessors that panic, showing the value, if it has another type.
pub trait JsonExt {
    fn items(&self) -> &[Value];
    fn string(&self) -> &str;
    fn integer(&self) -> u64;
    fn float(&self) -> f64;
    fn fields(&self) -> &serde_json::Map<String, Value>;

    /// The `id` field of a job, a build or another stored thing.
    fn id(&self) -> &str;

    /// The first item of a list whose `key` has this value.
    #[track_caller]
    fn item_with(&self, key: &str, value: &str) -> &Value {
        let items = self.items();
        let found = items.iter().find(|item| item[key] == value);
        found.unwrap_or_else(|| panic!("no item has {key} = {value:?} in {items:?}"))
    }
}

#[track_caller]
fn expect_type<T>(converted: Option<T>, kind: &str, value: &Value) -> T {
    let Some(converted) = converted else { panic!("expected {kind}, found {value}") };
    converted
}

impl JsonExt for Value {
    #[track_caller]
    fn items(&self) -> &[Value] {
        expect_type(self.as_array(), "a list", self).as_slice()
    }

    #[track_caller]
    fn string(&self) -> &str {
        expect_type(self.as_str(), "a string", self)
    }

    #[track_caller]
    fn integer(&self) -> u64 {
        expect_type(self.as_u64(), "an unsigned integer", self)
    }

    #[track_caller]
    fn float(&self) -> f64 {
        expect_type(self.as_f64(), "a number", self)
    }

    #[track_caller]
    fn fields(&self) -> &serde_json::Map<String, Value> {
        expect_type(self.as_object(), "an object", self)
    }

    #[track_caller]
    fn id(&self) -> &str {
        expect_type(self["id"].as_str(), "an object with an id", self)
    }
}

pub fn parse_ndjson(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The value of `key` in each item.
pub fn values_of(items: &[Value], key: &str) -> Vec<Value> {
    items.iter().map(|item| item[key].clone()).collect()
}

/// Formats a location or a frame as `name.cpp:12`, without the file's folder.
pub fn file_and_line(location: &Value) -> String {
    let path = location["file"].as_str().unwrap_or("");
    let name = path.rsplit('/').next().unwrap();
    format!("{name}:{}", location["line"])
}

pub fn parse_hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}
