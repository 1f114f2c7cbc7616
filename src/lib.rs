//! Tells a program where its memory goes.

mod error;
pub mod profile;

pub use error::{Error, ErrorKind};
pub use profile::{Bytes, Profile, Stacks, Stats, Thresholds};
