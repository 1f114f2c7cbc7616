//! Folded stacks: `main;load;parse 4096`, one line per distinct stack.

use std::io::{self, Write};

use super::interner::Interner;
use super::{Metric, NO_STACK};
use crate::Profile;
use crate::profile::{Printable, Site};

/// Writes the stacks of the sites that are `included`. A pool's start with the pool's name.
pub(super) fn write(
    profile: &Profile,
    metric: Metric,
    included: fn(&Site) -> bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut names = Interner::new();
    // A `;` would start a new frame, and a line break a new stack.
    let mut name = |text: &str| names.number(Printable(text).to_string().replace(';', ","));
    let no_stack = name(NO_STACK);
    let pools: Vec<u32> = (profile.pools.iter())
        .map(|pool| name(&format!("[pool {}]", pool.name)))
        .collect();
    let frames: Vec<Vec<u32>> = (profile.frames.iter())
        .map(|frame| match &frame.symbols[..] {
            [] => vec![name(&profile.frame_address(frame))],
            symbols => symbols.iter().rev().map(|s| name(&s.function)).collect(),
        })
        .collect();

    let mut stacks: Vec<(Vec<u32>, u64)> = (profile.sites.iter())
        .filter(|site| included(site) && metric.of(site) > 0)
        .map(|site| {
            let mut stack = Vec::with_capacity(site.stack.len() + 1);
            stack.extend(site.pool.map(|pool| pools[pool as usize]));
            stack.extend(site.stack.is_empty().then_some(no_stack));
            for &frame in site.stack.iter().rev() {
                stack.extend(&frames[frame as usize]);
            }
            (stack, metric.of(site))
        })
        .collect();
    stacks.sort_unstable();

    // Sites that differ only in region or line make one stack.
    let names = names.into_values();
    for alike in stacks.chunk_by(|(a, _), (b, _)| a == b) {
        let mut separator = &b""[..];
        for &name in &alike[0].0 {
            out.write_all(separator)?;
            out.write_all(names[name as usize].as_bytes())?;
            separator = b";";
        }
        let weights = alike.iter().map(|&(_, weight)| weight);
        writeln!(out, " {}", weights.fold(0, u64::saturating_add))?;
    }
    Ok(())
}
