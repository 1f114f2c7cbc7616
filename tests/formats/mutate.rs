//! Changes to a profile that leave it valid JSON, and so get past the parser. The fuzz targets
//! share this file.

use serde_json::{Value, json};

/// Changes one value somewhere in `value`. `pick(n)` gives a number below `n`.
pub fn mutate(value: &mut Value, pick: &mut impl FnMut(usize) -> usize) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            let at = pick(fields.len());
            mutate(fields.values_mut().nth(at).unwrap(), pick);
        }
        Value::Array(items) if !items.is_empty() => {
            let at = pick(items.len());
            match pick(12) {
                0 => items.clear(),
                1 => drop(items.remove(at)),
                2 => items.push(items[at].clone()),
                3 => items.reverse(),
                _ => mutate(&mut items[at], pick),
            }
        }
        Value::Number(_) | Value::Null => *value = number(pick),
        Value::String(text) => {
            let texts = [
                "",
                "/",
                "::",
                "<",
                "\\",
                "é\n\u{1b}",
                " as ",
                &"é".repeat(300),
            ];
            *text = texts[pick(texts.len())].into();
        }
        Value::Bool(flag) => *flag = !*flag,
        _ => {}
    }
}

fn number(pick: &mut impl FnMut(usize) -> usize) -> Value {
    let edges = [
        0,
        1,
        2,
        1 << 20,
        u32::MAX.into(),
        1 << 40,
        1 << 63,
        u64::MAX,
    ];
    json!(edges.get(pick(edges.len() + 1)))
}
