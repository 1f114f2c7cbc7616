//! A leak check, and its verdict on each block that remains.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::excuses;
use super::leaks::{Leak, Leaks, head};
use super::stacks::{NamedStack, Names};
use crate::hook::checks::{self, Brought, Member, Remains, Role};
use crate::hook::threads;
use crate::hook::{self, sites};
use crate::pool::books;
use crate::region::path;
use crate::stack::MAX_DEPTH;

/// How long blocks that look leaked get to be freed: by a thread that the check does not know of, by
/// one of its threads, and by one that it saw start.
const PATIENCE: [Duration; 3] = [
    Duration::from_millis(100),
    Duration::from_millis(500),
    Duration::from_millis(1500),
];

/// Asserts, when it is dropped, that every block allocated since it started has been freed.
///
/// It sees its own thread, every thread descended from that, and any thread that enters a
/// [`Region`](crate::Region) taken inside it. Other tests can run meanwhile. One-time
/// initialisation and some libraries' bounded caches are not leaks.
///
/// ```
/// # #[global_allocator] static ALLOC: heapline::Allocator = heapline::Allocator::system();
/// # fn main() {
/// let _check = heapline::LeakCheck::start();
/// let words = std::thread::spawn(|| vec!["freed", "in", "time"]).join().unwrap();
/// assert_eq!(words.len(), 3);
/// # }
/// ```
///
/// It watches a thread, so it cannot follow a task that moves between threads. Start it outside.
///
/// ```compile_fail,E0277
/// let check = heapline::LeakCheck::start();
/// std::thread::spawn(move || drop(check));
/// ```
#[must_use = "the check ends at once unless it is kept: `let _check = ...;`"]
pub struct LeakCheck {
    /// `None` once it has ended.
    id: Option<u64>,
    /// The serial of the thread that started it.
    starter: Option<u64>,
    whole_process: bool,
    started_at: &'static Location<'static>,
    /// For its name, which the hook has cut short or, for the main thread, never seen.
    thread: std::thread::Thread,
    ignored: Vec<String>,
    /// Whether caches and initialisers count, to see that they stop growing.
    counts_caches: bool,
    not_send: PhantomData<*const ()>,
}

impl LeakCheck {
    /// Starts a check on this thread and its descendants.
    ///
    /// # Panics
    /// If heapline's [`Allocator`](crate::Allocator) is not installed.
    #[track_caller]
    pub fn start() -> LeakCheck {
        static DESCENT_IS_VISIBLE: OnceLock<Option<bool>> = OnceLock::new();
        crate::counters::require_installed();
        assert!(
            *DESCENT_IS_VISIBLE.get_or_init(threads::descent_is_visible) != Some(false),
            "heapline cannot tell which thread spawned which with this version of Rust, so a check would miss \
             leaks. Update heapline, or use `LeakCheck::whole_process()` with one test per process."
        );
        LeakCheck::open(false)
    }

    /// Starts a check on every thread, for work handed to a pool that is running already. No other
    /// test may run in the process meanwhile.
    ///
    /// # Panics
    /// If heapline's [`Allocator`](crate::Allocator) is not installed.
    #[track_caller]
    pub fn whole_process() -> LeakCheck {
        crate::counters::require_installed();
        LeakCheck::open(true)
    }

    #[track_caller]
    fn open(whole_process: bool) -> LeakCheck {
        hook::own(crate::stack::prepare);
        let starter = threads::current().map(|thread| thread.serial);
        LeakCheck {
            id: checks::open(whole_process),
            starter,
            whole_process,
            started_at: Location::caller(),
            thread: std::thread::current(),
            ignored: Vec::new(),
            counts_caches: false,
            not_send: PhantomData,
        }
    }

    pub(super) fn counting_caches(mut self) -> LeakCheck {
        self.counts_caches = true;
        self
    }

    /// Excuses the blocks allocated under any function whose name contains `function`.
    pub fn ignore(mut self, function: impl AsRef<str>) -> LeakCheck {
        let function = function.as_ref().trim();
        assert!(
            !function.is_empty(),
            "heapline: an empty name would ignore every leak: give part of a function's name"
        );
        hook::own(|| self.ignored.push(function.into()));
        self
    }

    /// Ends the check, and answers what it found instead of asserting.
    #[must_use = "nothing is asserted unless the leaks are looked at: `let leaks = ...;`"]
    pub fn finish(mut self) -> Leaks {
        self.end()
    }

    fn end(&mut self) -> Leaks {
        let leaks = self.settled();
        self.close();
        leaks
    }

    /// Ends the check with no verdict.
    pub(super) fn abandon(mut self) {
        self.close();
    }

    fn close(&mut self) {
        if let Some(id) = self.id.take() {
            checks::close(id);
        }
    }

    /// The verdict, once other threads have had a moment to free what they still hold.
    fn settled(&self) -> Leaks {
        let (mut pause, mut deadline) = (Duration::from_micros(100), None);
        loop {
            let leaks = self.inspect();
            if leaks.is_empty() {
                return leaks;
            }
            let running = self.id.map(checks::running);
            let roles = || running.iter().flatten().map(|member| member.role);
            let has_child =
                roles().any(|role| role == Role::Child) || self.may_be_starting_a_thread();
            let patience = PATIENCE[if has_child {
                2
            } else {
                usize::from(roles().next().is_some())
            }];
            if deadline.get_or_insert_with(Instant::now).elapsed() >= patience {
                return hook::own(|| Leaks {
                    running_threads: self.outliving(running.iter().flatten()),
                    ..self.inspect()
                });
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(50));
        }
    }

    /// A thread that has been spawned and has not run yet shows only as the box that it will free.
    fn may_be_starting_a_thread(&self) -> bool {
        let are_start_boxes = |remains: &Remains| {
            remains.amount.bytes == remains.amount.blocks * threads::START_BOX_BYTES as u64
        };
        self.id
            .is_some_and(|id| checks::remains(id).iter().any(are_start_boxes))
    }

    /// The verdict on the blocks that are live now.
    pub(super) fn inspect(&self) -> Leaks {
        let mut found = Leaks {
            started_at: self.started_at,
            leaks: Vec::new(),
            excused: Vec::new(),
            running_threads: Vec::new(),
            has_cut_stack: false,
        };
        let Some(mut remains) = self
            .id
            .map(checks::remains)
            .filter(|remains| !remains.is_empty())
        else {
            return found;
        };
        hook::own(|| {
            remains.sort_unstable_by_key(|remains| (Reverse(remains.amount.bytes), remains.site));
            let mut judge = Judge {
                check: self,
                names: Names::default(),
                enclosing_initialisers: None,
            };
            let mut places = HashMap::<_, Leak>::new();
            for remains in &remains {
                let excuse = judge.excuse(remains);
                // A permitted block needs no symbols.
                let named = (!remains.permitted).then(|| judge.names.of(remains.site));
                let (stack, key) = (
                    named.as_ref().map_or(&[][..], |named| &named.symbols),
                    sites::key(remains.site),
                );
                found.has_cut_stack |=
                    excuse.is_none() && sites::frames(remains.site).len() >= MAX_DEPTH;
                let thread = self.thread_name(&remains.member);
                let place = (
                    head(stack).cloned(),
                    key.region,
                    key.pool,
                    thread.clone(),
                    excuse,
                );
                let leak = places.entry(place).or_insert_with(|| Leak {
                    bytes: 0,
                    blocks: 0,
                    stack: stack.to_vec(),
                    region: path::of_named(key.region),
                    pool: key
                        .pool
                        .map(|pool| books::lock().pools[pool as usize].name.into()),
                    thread,
                    excuse,
                });
                leak.bytes += remains.amount.bytes;
                leak.blocks += remains.amount.blocks;
            }
            let mut all: Vec<Leak> = places.into_values().collect();
            all.sort_by_cached_key(|leak| (Reverse(leak.bytes), leak.to_string()));
            (found.excused, found.leaks) = all.into_iter().partition(|leak| leak.excuse.is_some());
        });
        found
    }

    fn outliving<'a>(&self, running: impl Iterator<Item = &'a Member>) -> Vec<String> {
        let mut judge = Judge {
            check: self,
            names: Names::default(),
            enclosing_initialisers: None,
        };
        let outlives = |member: &&Member| {
            let spawn = member.thread.spawns().next().and_then(|spawn| spawn.site);
            let is_cached = spawn.is_some_and(|site| judge.names.of(site).cache.is_some());
            member.role == Role::Child && !is_cached && judge.thread_excuse(member).is_none()
        };
        running
            .filter(outlives)
            .map(|member| self.thread_name(member))
            .collect()
    }

    fn thread_name(&self, member: &Member) -> String {
        let name = if member.role == Role::Starter {
            self.thread.name()
        } else {
            member.thread.name()
        };
        name.map_or_else(|| format!("#{}", member.thread.serial), String::from)
    }
}

struct Judge<'a> {
    check: &'a LeakCheck,
    names: Names,
    /// How many initialisers the check itself runs under. Those excuse nothing.
    enclosing_initialisers: Option<usize>,
}

impl Judge<'_> {
    fn excuse(&mut self, remains: &Remains) -> Option<&'static str> {
        if remains.permitted {
            return Some("permitted");
        }
        let stack = self.names.of(remains.site);
        let excuse = self.stack_excuse(&stack, remains);
        if excuse.is_some() || self.was_brought(remains) {
            return excuse;
        } else if remains.member.role == Role::Guest {
            return Some("a region that one-time initialisation shares");
        }
        // Such a worker started before any stack was taken, so whether it is global is not known.
        let spawn_was_unseen = remains.member.role != Role::Starter
            && remains
                .member
                .thread
                .spawns()
                .all(|spawn| spawn.site.is_none());
        if !self.check.whole_process
            && spawn_was_unseen
            && excuses::is_shared_rayon_worker(&stack.symbols)
        {
            return Some("a process-wide pool");
        }
        self.thread_excuse(&remains.member)
    }

    fn stack_excuse(&mut self, stack: &NamedStack, remains: &Remains) -> Option<&'static str> {
        let excuses_caches = !self.check.counts_caches;
        if self.is_ignored(stack) {
            Some("ignored")
        } else if excuses_caches
            && self.is_initialising(stack, remains.member.role == Role::Starter)
        {
            Some("one-time initialisation")
        } else {
            let cache = stack.cache?;
            (remains.amount.blocks <= cache.most_blocks && (excuses_caches || cache.fills_slowly))
                .then_some(cache.name)
        }
    }

    /// Whether the blocks are the check's for more reason than their thread. A region that is
    /// kept in a static is entered by other tests too.
    fn was_brought(&mut self, remains: &Remains) -> bool {
        match remains.brought {
            Some(Brought::Region {
                taken_at: Some(site),
            }) => {
                let stack = self.names.of(site);
                !self.is_initialising(&stack, true)
            }
            brought => brought.is_some(),
        }
    }

    fn is_ignored(&self, stack: &NamedStack) -> bool {
        let names = || stack.symbols.iter().map(|symbol| &symbol.function);
        (self.check.ignored.iter()).any(|part| names().any(|name| name.contains(part)))
    }

    fn is_initialising(&mut self, stack: &NamedStack, on_starter: bool) -> bool {
        let mut enclosing = || {
            *self
                .enclosing_initialisers
                .get_or_insert_with(|| self.names.here().initialisers)
        };
        stack.initialisers > 0 && (!on_starter || stack.initialisers > enclosing())
    }

    /// A thread that was started to stay is not the check's, and nor are its descendants.
    fn thread_excuse(&mut self, member: &Member) -> Option<&'static str> {
        let starter = self
            .check
            .starter
            .filter(|_| member.role != Role::Starter)?;
        let spawns = || member.thread.spawns();
        let generations = spawns()
            .position(|spawn| spawn.spawner == starter)
            .unwrap_or(0)
            + 1;
        spawns().take(generations).find_map(|spawn| {
            if spawn.permitted {
                return Some("permitted");
            }
            let stack = self
                .names
                .of(spawn.site.filter(|_| !self.check.whole_process)?);
            (self.is_ignored(&stack) || self.is_initialising(&stack, spawn.spawner == starter))
                .then_some("a process-wide pool")
        })
    }
}

impl Drop for LeakCheck {
    fn drop(&mut self) {
        match self.id {
            // A second panic would abort, and hide the test's own message.
            Some(_) if std::thread::panicking() => self.close(),
            Some(_) => {
                let leaks = self.end();
                assert!(leaks.is_empty(), "{leaks}");
            }
            None => {}
        }
    }
}

impl fmt::Debug for LeakCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LeakCheck")
            .field("started_at", self.started_at)
            .finish_non_exhaustive()
    }
}
