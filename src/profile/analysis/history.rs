//! Histories of live bytes: the least and the most in each window, the latest last.

/// Adds `more` to `sum`, with their last windows aligned.
///
/// Before a history begins its site is taken to have held its first floor. Taking 0 would make
/// a site that has only just become notable look like one that has grown.
pub(crate) fn add(sum: &mut Vec<(u64, u64)>, more: &[(u64, u64)]) {
    let Some(&(first, _)) = more.first() else {
        return;
    };
    let floor = sum.first().map_or(0, |&(least, _)| least);
    let missing = more.len().saturating_sub(sum.len());
    sum.splice(..0, std::iter::repeat_n((floor, floor), missing));

    let latest_first = more
        .iter()
        .copied()
        .rev()
        .chain(std::iter::repeat((first, first)));
    for (sum, (least, most)) in sum.iter_mut().rev().zip(latest_first) {
        *sum = (sum.0.saturating_add(least), sum.1.saturating_add(most));
    }
}

/// How often the live bytes rose to the top third of their range and fell back to the bottom third.
/// A swing of under half the most ever held, or under `min_swing`, is no cycle.
pub(super) fn cycles(history: &[(u64, u64)], min_swing: u64) -> usize {
    let top = history.iter().map(|&(_, most)| most).max().unwrap_or(0);
    let bottom = history.iter().map(|&(least, _)| least).min().unwrap_or(0);
    let range = top.saturating_sub(bottom);
    if range <= min_swing.max(top / 2) {
        return 0;
    }
    let (mut risen, mut was_low, mut cycles) = (false, true, 0);
    for &(least, most) in history {
        let (is_high, is_low) = (most >= top - range / 3, least <= bottom + range / 3);
        // A window that reaches both ends may have only risen, unless it began above the bottom.
        if is_low && (risen || is_high && !was_low) {
            (risen, cycles) = (false, cycles + 1);
        } else {
            risen |= is_high;
        }
        was_low = is_low;
    }
    cycles
}
