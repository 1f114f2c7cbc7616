//! The input chooses changes to a real profile. Whatever still loads can be reported.
#![no_main]

#[path = "../../tests/formats/every_report.rs"]
mod every_report;
#[path = "../../tests/formats/mutate.rs"]
mod mutate;

use std::sync::LazyLock;

use heapline::Profile;
use serde_json::Value;

static REAL: LazyLock<Profile> = LazyLock::new(|| {
    Profile::read(&include_bytes!("../../tests/formats/version-1.json")[..]).unwrap()
});
static JSON: LazyLock<Value> = LazyLock::new(|| serde_json::to_value(&*REAL).unwrap());

libfuzzer_sys::fuzz_target!(|choices: &[u8]| {
    let mut choices = choices.iter().map(|&choice| usize::from(choice));
    let mut json = JSON.clone();
    while choices.len() > 0 {
        mutate::mutate(&mut json, &mut |below| choices.next().unwrap_or(0) % below);
    }
    if let Ok(profile) = Profile::read(json.to_string().as_bytes()) {
        every_report::make_every_report(&profile, &REAL);
    }
});
