//! Workloads in which popular crates do their usual job.

use regex::Regex;
use serde_json::Value;

/// syn's own `expr.rs`.
pub(crate) fn rust_source() -> String {
    std::fs::read_to_string(crate::output("expr.rs")).expect("benches/compare puts the input here")
}

pub(crate) fn parse_rust(source: &str) -> syn::File {
    syn::parse_file(source).unwrap()
}

/// An array of records, of about this many bytes.
pub(crate) fn json_text(bytes: usize) -> String {
    use std::fmt::Write;
    let mut text = String::with_capacity(bytes + 1024) + "[";
    let mut id = 0;
    while text.len() < bytes {
        let (note, price, zone) = ("word ", id as f64 / 8.0, id % 97);
        write!(text, r#"{{"id":{id},"name":"item {id}","price":{price},"#).unwrap();
        write!(text, r#""tags":["new","zone {zone}"],"owner":{{"note":""#).unwrap();
        text.extend(std::iter::repeat_n(note, id % 13));
        text += r#"","active":true}},"#;
        id += 1;
    }
    text + "null]"
}

pub(crate) fn parse_json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// Compiles three patterns and collects what each captures.
pub(crate) fn search(source: &str) -> Vec<String> {
    let patterns = [
        r"fn\s+(\w+)\s*[(<]",
        r"(?m)^\s*(?:pub\s+)?(?:struct|enum)\s+(\w+)",
        r"\b[A-Z]\w+::(\w+)",
    ];
    let mut names = Vec::new();
    for pattern in patterns {
        let regex = Regex::new(pattern).unwrap();
        names.extend(regex.captures_iter(source).map(|it| it[1].to_owned()));
    }
    names
}
