//! Changes to a profile that leave it valid JSON, and so get past the parser. The fuzz targets
//! share this file.

use serde_json::{Value, json};

const EDGES: [u64; 8] = [
    0,
    1,
    2,
    1 << 20,
    u32::MAX as u64,
    1 << 40,
    1 << 63,
    u64::MAX,
];

/// Changes one value, or all the figures of one part, somewhere in `value`. `pick(n)` gives a number below `n`.
pub fn mutate(value: &mut Value, pick: &mut impl FnMut(usize) -> usize) {
    if pick(6) == 5 {
        return set_figures(value, EDGES[pick(EDGES.len())]);
    }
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
        Value::Number(_) | Value::Null => *value = json!(EDGES.get(pick(EDGES.len() + 1))),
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

/// A sum overflows only if several of its terms are huge.
fn set_figures(value: &mut Value, figure: u64) {
    const NO_FIGURES: &str = "version pid sampling nanos parent region pool stack frames kind";
    match value {
        Value::Number(_) => *value = figure.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| set_figures(item, figure)),
        Value::Object(fields) => (fields.iter_mut())
            .filter(|(name, _)| !NO_FIGURES.split(' ').any(|other| other == *name))
            .for_each(|(_, field)| set_figures(field, figure)),
        _ => {}
    }
}
