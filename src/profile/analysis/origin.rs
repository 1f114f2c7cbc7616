//! Where in the program a site is: the few frames of its stack that tell.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::profile::{Code, Frame, Printable, Profile, Site, Symbol};

/// How many addresses stand for a stack without names.
const ADDRESSES: usize = 4;

/// Where in the program blocks were allocated. It displays as one line, safe for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Origin {
    /// A stack with names.
    Named {
        /// The function and line that [`Profile::head`] picks.
        head: Symbol,
        /// The function of a dependency that allocated on the head's behalf.
        via: Option<Arc<str>>,
    },
    /// A stack whose telling frames have no names, as in a stripped binary.
    Unnamed {
        /// Its first few frames, innermost first, as `module+offset`.
        addresses: Vec<String>,
        /// The build id of the first one's module.
        build_id: Option<String>,
    },
    /// The stacks that were past a limit.
    Other,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Origin::Named { head, via: None } => write!(f, "{head}"),
            Origin::Named {
                head,
                via: Some(via),
            } => write!(f, "{head} via {}", Printable(via)),
            Origin::Unnamed {
                addresses,
                build_id,
            } => {
                write!(f, "{}", Printable(&addresses.join(" < ")))?;
                build_id
                    .iter()
                    .try_for_each(|id| write!(f, " (build id {})", Printable(id)))
            }
            Origin::Other => f.write_str("(other stacks)"),
        }
    }
}

/// An [`Origin`] that borrows from its profile, to group sites by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum OriginKey<'a> {
    Named(&'a Symbol, Option<&'a str>),
    /// The whole stack, since without names nothing says which of its frames matter.
    Unnamed(&'a [u32]),
    Other,
}

impl OriginKey<'_> {
    pub(crate) fn to_origin(self, profile: &Profile) -> Origin {
        match self {
            OriginKey::Named(head, via) => Origin::Named {
                head: head.clone(),
                via: via.map(Arc::from),
            },
            OriginKey::Unnamed(stack) => {
                let frames = stack
                    .iter()
                    .take(ADDRESSES)
                    .map(|&frame| &profile.frames[frame as usize]);
                let module = frames.clone().next().and_then(|frame| frame.module);
                Origin::Unnamed {
                    addresses: frames.map(|frame| profile.frame_address(frame)).collect(),
                    build_id: module
                        .and_then(|module| profile.modules[module as usize].build_id.clone()),
                }
            }
            OriginKey::Other => Origin::Other,
        }
    }
}

/// A frame's innermost symbol of each kind of [`Code`].
type FrameCodes<'a> = [Option<&'a Symbol>; Code::Program as usize + 1];

/// Finds the origins of many sites, and classifies each frame at most once.
pub(crate) struct Origins<'a> {
    profile: &'a Profile,
    codes: Vec<Option<FrameCodes<'a>>>,
}

impl<'a> Origins<'a> {
    pub(crate) fn new(profile: &'a Profile) -> Self {
        Origins {
            profile,
            codes: vec![None; profile.frames.len()],
        }
    }

    pub(crate) fn of(&mut self, site: &'a Site) -> OriginKey<'a> {
        let profile = self.profile;
        let mut innermost = FrameCodes::default();
        for (depth, &index) in site.stack.iter().enumerate() {
            let frame = &profile.frames[index as usize];
            // An unnamed frame of the allocating binary may be the very line to blame. One of
            // another binary is the C runtime starting a thread, or a library calling back.
            if frame.symbols.is_empty()
                && innermost[Code::Dependency as usize].is_none()
                && frame.module == profile.frames[site.stack[0] as usize].module
            {
                return OriginKey::Unnamed(&site.stack[depth..]);
            }
            let codes = self.codes[index as usize].get_or_insert_with(|| classify(profile, frame));
            for (found, symbol) in innermost.iter_mut().zip(*codes) {
                *found = found.or(symbol);
            }
            if let [.., via, Some(head)] = innermost {
                return OriginKey::Named(head, via.map(|via| without_generics(&via.function)));
            }
        }
        let head = innermost.into_iter().flatten().next_back();
        head.map_or(OriginKey::Other, |head| OriginKey::Named(head, None))
    }
}

fn classify<'a>(profile: &Profile, frame: &'a Frame) -> FrameCodes<'a> {
    let mut codes = FrameCodes::default();
    for symbol in &frame.symbols {
        let code = profile.code(symbol);
        codes[code as usize].get_or_insert(symbol);
        if code == Code::Program {
            break;
        }
    }
    codes
}

/// A function's name without the type arguments at its end, so that its instances are one.
fn without_generics(function: &str) -> &str {
    let mut depth = 0;
    for (at, byte) in function.bytes().enumerate().rev() {
        match byte {
            b'>' if !function[..at].ends_with('-') => depth += 1,
            b'<' if depth == 1 && at > 0 => return function[..at].trim_end_matches("::"),
            b'<' if depth > 1 => depth -= 1,
            _ if depth == 0 => break,
            _ => {}
        }
    }
    function
}
