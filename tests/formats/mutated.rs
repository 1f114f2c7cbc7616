//! A short, seeded form of what `fuzz/` does at length.

#[path = "every_report.rs"]
mod every_report;
#[path = "mutate.rs"]
mod mutate;

use heapline::Profile;

use crate::sample::sample;

#[test]
fn whatever_loads_can_be_reported() {
    let original = serde_json::to_value(sample()).unwrap();
    let mut loaded = 0;
    for seed in 0..120 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut json = original.clone();
        // Each change that loads is kept, so that odd figures pile up.
        for _ in 0..8 {
            let mut next = json.clone();
            mutate::mutate(&mut next, &mut |below| random.usize(..below));
            if let Ok(profile) = Profile::read(next.to_string().as_bytes()) {
                every_report::make_every_report(&profile, &sample());
                json = next;
                loaded += 1;
            }
        }
    }
    assert!((200..960).contains(&loaded), "{loaded} of 960 loaded");
}
