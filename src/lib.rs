//! Tells a program where its memory goes.

mod error;
mod input;
mod output;
pub mod profile;
mod report;

pub use error::{Error, ErrorKind};
pub use profile::{Bytes, Profile, Stacks, Stats, Thresholds};
pub use report::Format;
