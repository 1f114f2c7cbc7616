//! The analysis and the summary, on profiles made up for the purpose and on real faulty programs.

mod advice;
mod diff;
mod hotspots;
mod leak_suspects;
mod patterns;
mod rss;
mod summary;
mod synthetic;
