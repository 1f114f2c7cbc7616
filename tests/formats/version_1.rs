//! A real profile in the first format. Every release must read all of it, so it is never remade.

use heapline::Profile;
use serde_json::Value;

pub const JSON: &str = include_str!("version-1.json");

/// Later releases may add fields, but lose none.
fn assert_kept(saved: &Value, loaded: &Value, at: &str) {
    match saved {
        Value::Object(fields) => {
            for (name, field) in fields {
                assert_kept(field, &loaded[name], &format!("{at}/{name}"));
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                assert_kept(item, &loaded[index], &format!("{at}/{index}"));
            }
        }
        _ => assert_eq!(saved, loaded, "at {at}"),
    }
}

#[test]
fn it_loads_whole() {
    let profile = Profile::read(JSON.as_bytes()).unwrap();
    assert_eq!(
        profile.region("train/load").unwrap().stats.live_bytes,
        3 << 20
    );
    assert_eq!(profile.pool("cuda").unwrap().stats.live_bytes, 8 << 20);

    let mut saved: Value = serde_json::from_str(JSON).unwrap();
    saved.as_object_mut().unwrap().remove("findings");
    assert_kept(&saved, &serde_json::to_value(profile).unwrap(), "");
}
