//! Any text, as the value of each `HEAPLINE*` variable. A panic there would abort the host before
//! its `main`.
#![no_main]

#[path = "../../src/profiler/variables.rs"]
mod variables;

use heapline::{Format, Stacks};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for output in variables::items(text) {
        assert!(!output.is_empty());
        if let Err(error) = Format::from_path(output.as_ref()) {
            assert!(!error.to_string().contains(char::is_control));
        }
    }
    let value = variables::unquoted(text);
    assert_ne!(value.parse(), Ok(Stacks::Sampled { bytes: 0 }));
    assert_ne!(variables::interval(value), Ok(std::time::Duration::ZERO));
});
