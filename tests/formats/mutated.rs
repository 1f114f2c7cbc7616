//! A short, seeded form of what `fuzz/` does at length.

#[path = "every_report.rs"]
mod every_report;
#[path = "mutate.rs"]
mod mutate;

use heapline::Profile;

use crate::sample::sample;
use crate::version_1;

#[test]
fn whatever_loads_can_be_reported() {
    let originals = [sample(), Profile::read(version_1::JSON.as_bytes()).unwrap()];
    let (mut loaded, mut refused) = (0, 0);
    for (seed, original) in (0..100).zip(originals.iter().cycle()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut json, mut profile) = (serde_json::to_value(original).unwrap(), original.clone());
        // Each change that loads is kept, so that odd figures pile up.
        for _ in 0..12 {
            let mut next = json.clone();
            mutate::mutate(&mut next, &mut |below| random.usize(..below));
            match Profile::read(next.to_string().as_bytes()) {
                Ok(changed) => (json, profile, loaded) = (next, changed, loaded + 1),
                Err(_) => refused += 1,
            }
        }
        every_report::make_every_report(&profile, original);
    }
    assert!(loaded > 500 && refused > 50, "{loaded} and {refused}");
}
