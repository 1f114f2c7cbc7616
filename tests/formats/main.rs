//! Saving, loading and the standard formats.

#[cfg(feature = "cli")]
mod command;
mod folded;
mod loading;
mod mutated;
#[cfg(feature = "pprof")]
mod pprof;
mod sample;
mod saving;
mod trace;
