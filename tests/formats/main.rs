//! Saving, loading and the standard formats.

mod folded;
mod loading;
mod mutated;
#[cfg(feature = "pprof")]
mod pprof;
mod sample;
mod saving;
mod trace;
