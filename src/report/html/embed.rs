//! Putting data inside a `<script>` element.

use std::borrow::Cow;

use serde::Serialize;

const LONGEST_TEXT_BYTES: usize = 1000;

/// JSON with no `<`, so that no name in it can end the element or open a comment.
pub(super) fn json(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("the page's data has only text as keys");
    json.replace('<', "\\u003c")
}

/// The room that `value` takes as an item of a list.
pub(super) fn size(value: &impl Serialize) -> usize {
    json(value).len() + ",".len()
}

/// `text`, cut short if it is longer than anyone would read.
pub(super) fn clip(text: &str) -> Cow<'_, str> {
    match text.split_at(text.floor_char_boundary(LONGEST_TEXT_BYTES)) {
        (whole, "") => whole.into(),
        (start, _) => format!("{start}…").into(),
    }
}
