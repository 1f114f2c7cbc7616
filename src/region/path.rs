//! Regions' paths: names joined by `/`, with a `\` before any `/` or `\` inside a name.

use crate::hook::regions::{self, ROOT};

pub(crate) fn of(region: u32) -> String {
    let name = regions::name(region)
        .replace('\\', r"\\")
        .replace('/', r"\/");
    match regions::parent(region) {
        None | Some(ROOT) => name,
        Some(parent) => of(parent) + "/" + &name,
    }
}

/// The path, unless the region is the whole process.
pub(crate) fn of_named(region: u32) -> Option<String> {
    (region >= regions::FIRST).then(|| of(region))
}

pub(super) fn find(path: &str) -> Option<u32> {
    find_escaped(path).or_else(|| find_as_typed(ROOT, path))
}

fn find_escaped(path: &str) -> Option<u32> {
    let (mut region, mut name, mut chars) = (ROOT, String::new(), path.chars());
    while let Some(c) = chars.next() {
        match c {
            '/' => region = regions::find(region, &std::mem::take(&mut name))?,
            '\\' => name.push(chars.next()?),
            c => name.push(c),
        }
    }
    regions::find(region, &name)
}

/// People type `GET /users` for a region of that name, so any `/` may also be part of a name.
fn find_as_typed(parent: u32, path: &str) -> Option<u32> {
    let below = |(at, _)| find_as_typed(regions::find(parent, &path[..at])?, &path[at + 1..]);
    regions::find(parent, path).or_else(|| path.match_indices('/').find_map(below))
}
