//! Where a thread is: its region, the leak check that it carries, and whose work it is doing.
//!
//! Guards form a chain, each holding the context that it replaced. One that is dropped before a
//! later one is put aside as abandoned, and skipped when the chain unwinds to it.

use std::cell::Cell;

use super::checks::{self, Place};
use super::regions::{OWN, ROOT};
use super::shard::{self, Local};

#[derive(Clone, Copy)]
pub(crate) struct Context {
    pub region: u32,
    /// Where the region that brought a check here was taken.
    carried: Option<Place>,
    /// Numbers the guard that made this context.
    token: u64,
}

/// A guard that was dropped out of turn.
pub(super) struct Abandoned {
    token: u64,
    outer: Context,
}

struct State {
    context: Cell<Context>,
    last_token: Cell<u64>,
    is_own: Cell<bool>,
    permits_leaks: Cell<bool>,
}

thread_local! {
    static STATE: State = const {
        State {
            context: Cell::new(Context { region: ROOT, carried: None, token: 0 }),
            last_token: Cell::new(0),
            is_own: Cell::new(false),
            permits_leaks: Cell::new(false),
        }
    };
}

#[inline(always)]
fn get() -> Context {
    STATE.with(|state| state.context.get())
}

#[inline(always)]
pub(crate) fn region() -> u32 {
    get().region
}

#[inline(always)]
pub(super) fn carried() -> Option<Place> {
    get().carried
}

#[inline(always)]
pub(crate) fn is_own() -> bool {
    STATE.with(|state| state.is_own.get())
}

#[inline(always)]
pub(super) fn effective_region() -> u32 {
    if is_own() { OWN } else { region() }
}

pub(super) fn permits_leaks() -> bool {
    STATE.with(|state| state.permits_leaks.get())
}

#[inline(always)]
fn set(local: &mut Local, context: Context) {
    let before = STATE.with(|state| state.context.replace(context));
    local.switch(effective_region());
    if before.carried != context.carried {
        local.refresh();
    }
}

/// What it takes to undo an [`enter`].
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    token: u64,
    outer: Context,
}

/// Enters `region`, with the leak checks that own `origin`.
#[inline(always)]
pub(crate) fn enter(region: u32, origin: Option<Place>) -> Entry {
    let outer = get();
    let token = STATE.with(|state| state.last_token.replace(state.last_token.get() + 1)) + 1;
    enter_context(Context {
        region,
        carried: bring(origin, &outer),
        token,
    });
    Entry { token, outer }
}

#[inline(always)]
fn bring(origin: Option<Place>, outer: &Context) -> Option<Place> {
    match (origin.filter(|&origin| checks::join(origin)), outer.carried) {
        // If one of the two was taken to be kept in a static, the other still counts.
        (Some(inner), Some(outer)) if inner != outer => Some(inner.untraced()),
        (inner, outer) => inner.or(outer),
    }
}

#[inline(always)]
fn enter_context(context: Context) {
    shard::with(|local| {
        set(local, context);
        local.account.count_entry();
    });
}

#[inline(always)]
pub(crate) fn leave(entry: &Entry) {
    shard::with(|local| {
        if get().token == entry.token && local.abandoned.is_empty() {
            set(local, entry.outer);
        } else {
            leave_out_of_turn(local, entry);
        }
    });
}

#[cold]
fn leave_out_of_turn(local: &mut Local, entry: &Entry) {
    let outer = skip_abandoned(local, entry.outer);
    if get().token == entry.token {
        set(local, outer);
    } else {
        local.abandoned.push(Abandoned {
            token: entry.token,
            outer,
        });
    }
}

fn skip_abandoned(local: &mut Local, mut context: Context) -> Context {
    while let Some(at) = local
        .abandoned
        .iter()
        .rposition(|guard| guard.token == context.token)
    {
        context = local.abandoned.swap_remove(at).outer;
    }
    context
}

/// Marks the context at the bottom of a future's own chain of guards.
const FUTURE: u64 = u64::MAX;

impl Context {
    /// Where a future in `region` starts.
    pub fn of_future(region: u32, origin: Option<Place>) -> Context {
        Context {
            region,
            carried: origin,
            token: FUTURE,
        }
    }
}

/// Runs one poll of a future in the context where its last poll ended, which may be inside guards
/// that it holds across an `await`. Those are not `Send`, so they never change threads.
#[inline]
pub(crate) fn resume<T>(suspended: &mut Context, poll: impl FnOnce() -> T) -> T {
    struct Suspend<'a>(&'a mut Context, Context);
    impl Drop for Suspend<'_> {
        #[inline]
        fn drop(&mut self) {
            let inside = get();
            // A check that the polling thread carries is not the future's.
            let carried = if inside.carried == self.1.carried {
                self.0.carried
            } else {
                inside.carried
            };
            *self.0 = Context { carried, ..inside };
            shard::with(|local| {
                let outer = skip_abandoned(local, self.1);
                set(local, outer);
            });
        }
    }
    let outer = get();
    enter_context(Context {
        carried: bring(suspended.carried, &outer),
        ..*suspended
    });
    let _suspend = Suspend(suspended, outer);
    poll()
}

/// Sets a flag for as long as `work` runs or unwinds.
fn with_flag<T>(flag: fn(&State) -> &Cell<bool>, value: bool, work: impl FnOnce() -> T) -> T {
    struct Restore(fn(&State) -> &Cell<bool>, bool);
    impl Restore {
        fn swap(&mut self) {
            let (before, permitted) = (effective_region(), permits_leaks());
            self.1 = STATE.with(|state| self.0(state).replace(self.1));
            if permits_leaks() != permitted {
                shard::with(Local::refresh);
            }
            if effective_region() != before {
                shard::with(|local| {
                    // In this order no reader finds the thread outside the program's region.
                    let ledger = &local.shard.ledger;
                    if is_own() {
                        ledger.pause(Some(local.account));
                    }
                    local.switch(effective_region());
                    if !is_own() {
                        ledger.pause(None);
                    }
                });
            }
        }
    }
    impl Drop for Restore {
        fn drop(&mut self) {
            self.swap();
        }
    }
    let mut restore = Restore(flag, value);
    restore.swap();
    work()
}

/// Runs `work` as heapline's own: what it allocates is in none of the program's figures.
pub(crate) fn own<T>(work: impl FnOnce() -> T) -> T {
    with_flag(|state| &state.is_own, true, work)
}

/// Runs the program's code from inside heapline's.
pub(crate) fn as_program<T>(work: impl FnOnce() -> T) -> T {
    with_flag(|state| &state.is_own, false, work)
}

pub(crate) fn permit_leaks<T>(work: impl FnOnce() -> T) -> T {
    with_flag(|state| &state.permits_leaks, true, work)
}

/// Makes this thread heapline's own for the rest of its life.
pub(super) fn become_own() {
    STATE.with(|state| state.is_own.set(true));
}
