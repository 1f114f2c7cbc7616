//! What a [`Profile`](super::Profile) says is wrong, as pure functions of it.

mod advice;
mod figures;
mod findings;
mod growth;
pub(crate) mod history;
mod hotspots;
mod leaks;
mod old_blocks;
mod origin;
mod patterns;
mod regions;
mod rss;
mod sort_key;
mod turnover;

pub use advice::{Advice, Remedy};
pub use figures::Figures;
pub use findings::{Evidence, Finding};
pub use hotspots::Hotspot;
pub use leaks::LeakSuspect;
pub use old_blocks::OldBlocks;
pub use origin::Origin;
pub use patterns::{Lifetimes, Pattern, Patterns};
pub use regions::RegionFigures;
pub use rss::RssBreakdown;
pub use sort_key::SortKey;

pub(crate) use origin::{OriginKey, Origins};
pub(crate) use regions::calls;
