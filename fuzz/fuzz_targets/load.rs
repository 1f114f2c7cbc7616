//! Any bytes either load or give a one-line error.
#![no_main]

#[path = "../../tests/formats/every_report.rs"]
mod every_report;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match heapline::Profile::read(bytes) {
        Ok(profile) => every_report::make_every_report(&profile, &profile),
        Err(error) => assert!(!error.to_string().contains(char::is_control)),
    }
});
