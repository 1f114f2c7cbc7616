//! What tells a block that is meant to stay from a leak: the functions on its stack.
//!
//! In an optimized build with no debug info, a program's closure can be inlined into a library's
//! function and go by that name. So only functions that run no closure of the program's may be
//! listed as filling a cache, or a leak would be missed.

use std::cmp::Reverse;

use crate::profile::{Code, Symbol};

/// Whether a function's path starts with `prefix`, whatever its generic arguments and its mangling.
fn is_in(symbol: &Symbol, prefix: &str) -> bool {
    let mut depth = 0usize;
    let path = symbol
        .function
        .trim_start_matches('<')
        .chars()
        .filter(|&c| {
            depth = match c {
                '<' => depth + 1,
                '>' => depth.saturating_sub(1),
                _ => return depth == 0,
            };
            false
        });
    path.take(prefix.len()).eq(prefix.chars())
}

fn is_in_any(symbol: &Symbol, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| is_in(symbol, prefix))
}

/// Whether a function runs its argument once per process or per thread.
pub(super) fn is_initialiser(symbol: &Symbol) -> bool {
    const ONCE: &[&str] = &[
        "std::sys::sync::once",
        "std::sync::once::Once::call_once",
        "std::sync::once_lock::OnceLock::initialize",
        "std::sys::thread_local::native::lazy::Storage::get_or_init",
        "std::sys::thread_local::os::Storage::try_initialize",
        "once_cell::imp::",
        "once_cell::race::",
        "parking_lot::once::Once::call_once",
        "tokio::sync::once_cell::OnceCell::get_or_",
        "spin::once::Once::try_call_once",
    ];
    is_in_any(symbol, ONCE)
}

/// Whether it is the stack of a rayon worker that is not seen to serve a pool of the test's own.
pub(super) fn is_shared_rayon_worker(stack: &[Symbol]) -> bool {
    let has = |prefix| stack.iter().any(|symbol| is_in(symbol, prefix));
    has("rayon_core::registry::ThreadBuilder::run") && !has("rayon_core::thread_pool::ThreadPool::")
}

/// A store that a library fills as it is used, and that stops growing.
pub(super) struct Cache {
    pub name: &'static str,
    /// The most blocks that it keeps from one place. More than that is growth.
    pub most_blocks: u64,
    /// Whether it may still be filling after thousands of uses.
    pub fills_slowly: bool,
    sign: Sign,
}

enum Sign {
    /// One of these is on the stack. They never run the program's code.
    Under(&'static [&'static str]),
    /// One of these asked for the block, with only the standard library in between.
    By(&'static [&'static str]),
    /// The second asked for the block, to store something of the first's.
    Buffer(&'static [&'static str], &'static [&'static str]),
    Custom(fn(&[Symbol]) -> bool),
}

const fn cache_of(name: &'static str, sign: Sign) -> Cache {
    Cache {
        name,
        most_blocks: u64::MAX,
        fills_slowly: false,
        sign,
    }
}

impl Cache {
    const fn at_most(self, most_blocks: u64) -> Cache {
        Cache {
            most_blocks,
            ..self
        }
    }

    const fn slow(self) -> Cache {
        Cache {
            fills_slowly: true,
            ..self
        }
    }
}

const CACHES: &[Cache] = &[
    cache_of(
        "the test harness's captured output",
        Sign::Buffer(
            &[
                "std::io::stdio::_print",
                "std::io::stdio::_eprint",
                "std::io::stdio::print_to",
            ],
            &["std::io::"],
        ),
    )
    .slow(),
    cache_of("the test harness", Sign::Custom(is_harness)),
    cache_of(
        "std's panic output and backtrace cache",
        Sign::Under(&[
            "std::panicking::default_hook",
            "std::backtrace_rs::symbolize::gimli::Cache",
            "backtrace::symbolize::gimli::Cache",
        ]),
    )
    .slow(),
    cache_of(
        "std's panic output and backtrace cache",
        Sign::Custom(is_symbolizer),
    ),
    cache_of(
        "std's thread records",
        Sign::Under(&[
            "std::sys::pal::unix::stack_overflow::",
            "std::thread::spawnhook::ChildSpawnHooks::run",
        ]),
    ),
    cache_of(
        "a channel's list of waiting threads",
        Sign::By(&[
            "std::sync::mpmc::context::Context::new",
            "std::sync::mpmc::waker::",
            "crossbeam_channel::context::Context::new",
            "crossbeam_channel::waker::",
        ]),
    ),
    cache_of(
        "the current segment of a queue",
        Sign::By(&[
            "std::sync::mpmc::list::",
            "std::sync::mpmc::Sender::send",
            "crossbeam_channel::flavors::list::",
            "crossbeam_channel::channel::Sender::send",
            "crossbeam_queue::seg_queue::",
            "crossbeam_deque::deque::",
            "rayon_core::registry::Registry::inject",
        ]),
    )
    .at_most(2),
    cache_of(
        "the current and spare segments of a tokio channel",
        Sign::By(&[
            "tokio::sync::mpsc::block::",
            "tokio::sync::mpsc::list::Tx::",
        ]),
    )
    .at_most(4),
    cache_of(
        "parking_lot's table of waiting threads",
        Sign::By(&[
            "parking_lot_core::parking_lot::HashTable::",
            "parking_lot_core::parking_lot::ThreadData::",
            "parking_lot_core::parking_lot::create_hashtable",
            "parking_lot_core::parking_lot::grow_hashtable",
        ]),
    ),
    cache_of(
        "crossbeam's deferred garbage",
        Sign::Under(&[
            "crossbeam_epoch::internal::",
            "crossbeam_epoch::collector::",
            "crossbeam_deque::deque::Worker::resize",
        ]),
    ),
    cache_of(
        "a rayon worker's queue",
        Sign::By(&["rayon_core::registry::WorkerThread as core::convert::From"]),
    ),
    cache_of(
        "tracing's list of subscribers",
        Sign::By(&["tracing_core::dispatcher::Dispatch::new"]),
    )
    .at_most(1),
    cache_of("regex's search caches", Sign::Custom(is_regex_cache)).slow(),
    cache_of(
        "tokio's runtime",
        Sign::By(&[
            "tokio::runtime::io::",
            "tokio::runtime::scheduler::defer::",
            "tokio::runtime::scheduler::current_thread::Core::push_task",
            "tokio::runtime::scheduler::current_thread::Handle as tokio::runtime::task::Schedule",
            "tokio::runtime::context::scoped::Scoped::with",
            "tokio::runtime::context::with_scheduler",
            "tokio::runtime::blocking::pool::",
        ]),
    ),
    cache_of(
        "tracing's registry and buffers",
        Sign::Under(&[
            "tracing_core::callsite::",
            "tracing_core::dispatcher::set_global_default",
            "tracing_subscriber::util::SubscriberInitExt::try_init",
            "tracing_subscriber::fmt::SubscriberBuilder::try_init",
            "tracing_subscriber::fmt::try_init",
        ]),
    ),
    cache_of(
        "tracing's registry and buffers",
        Sign::By(&["sharded_slab::", "tracing_subscriber::registry::"]),
    ),
    cache_of(
        "the thread_local crate's free ids",
        Sign::By(&["thread_local::thread_id::"]),
    ),
    cache_of(
        "tracing's registry and buffers",
        Sign::Buffer(
            &["tracing_subscriber::fmt::"],
            &["alloc::string::String as core::fmt::Write"],
        ),
    )
    .at_most(1),
    cache_of(
        "tracing's registry and buffers",
        Sign::Buffer(&["tracing_subscriber::"], &["thread_local::"]),
    ),
    cache_of("tokio's runtime", Sign::Custom(is_tokio_stand_in)),
    cache_of(
        "tokio's table of signals",
        Sign::Under(&["tokio::signal::registry::globals"]),
    ),
    cache_of(
        "env_logger's logger and buffer",
        Sign::By(&["env_logger::", "env_filter::"]),
    ),
    cache_of(
        "env_logger's logger and buffer",
        Sign::Buffer(&["env_logger::"], &["std::io::"]),
    ),
    cache_of(
        "chrono's time zone",
        Sign::Under(&["chrono::offset::local::inner::"]),
    ),
    cache_of(
        "arc-swap's list of readers",
        Sign::By(&["arc_swap::debt::list::"]),
    ),
];

pub(super) fn cache(stack: &[Symbol]) -> Option<&'static Cache> {
    let askers = askers(stack);
    let any =
        |symbols: &[Symbol], prefixes| symbols.iter().any(|symbol| is_in_any(symbol, prefixes));
    let fits = CACHES.iter().filter(|cache| match cache.sign {
        Sign::Under(prefixes) => any(stack, prefixes),
        Sign::By(prefixes) => any(askers, prefixes),
        Sign::Buffer(owners, writers) => {
            any(stack, owners) && any(askers, writers) && !askers.iter().any(makes_a_string)
        }
        Sign::Custom(applies) => applies(stack),
    });
    fits.min_by_key(|cache| Reverse(cache.most_blocks))
}

/// The innermost functions, up to the first that is not the standard library's.
fn askers(stack: &[Symbol]) -> &[Symbol] {
    &stack[..stack
        .iter()
        .position(|symbol| symbol.code() > Code::Runtime)
        .map_or(stack.len(), |first| first + 1)]
}

/// A string that is made while a value is displayed is the program's own.
fn makes_a_string(symbol: &Symbol) -> bool {
    is_in(symbol, "alloc::fmt::format") || symbol.function.contains("ToString>::")
}

/// `block_in_place` starts a task that takes its worker's place, and lasts as long as the runtime.
fn is_tokio_stand_in(stack: &[Symbol]) -> bool {
    let mut in_tokio = stack
        .iter()
        .take_while(|symbol| symbol.code() <= Code::Runtime || is_in(symbol, "tokio::"));
    in_tokio.any(|symbol| is_in(symbol, "tokio::runtime::blocking::pool::"))
        && in_tokio.any(|symbol| {
            is_in(
                symbol,
                "tokio::runtime::scheduler::multi_thread::worker::block_in_place",
            )
        })
}

/// The harness's main thread keeps books while a `whole_process` check runs.
fn is_harness(stack: &[Symbol]) -> bool {
    let has = |prefix| stack.iter().any(|symbol| is_in(symbol, prefix));
    has("test::console::run_tests_console") && !has("test::__rust_begin_short_backtrace")
}

/// The symbolizer calls back into whoever wants the names, whose blocks are their own.
fn is_symbolizer(stack: &[Symbol]) -> bool {
    const PARSERS: &[&str] = &[
        "std::backtrace_rs::symbolize::gimli",
        "backtrace::symbolize::gimli",
        "addr2line::",
        "gimli::",
    ];
    stack
        .iter()
        .find(|symbol| !is_in_any(symbol, &["alloc::", "core::"]))
        .is_some_and(|symbol| is_in_any(symbol, PARSERS))
}

/// A `Regex` keeps what its searches allocate. What building one allocates goes when it is dropped.
fn is_regex_cache(stack: &[Symbol]) -> bool {
    const MAKERS: &[&str] = &[
        "regex::builders::",
        "regex_automata::meta::regex::Builder::",
        "regex_automata::meta::regex::Regex as core::clone",
        "regex_automata::util::captures::Captures::",
        "regex_automata::util::search::PatternSet::",
    ];
    // A search gets a new cache from a closure that its builder left behind.
    let makes_cache = stack
        .iter()
        .any(|symbol| symbol.function.ends_with("create_cache"));
    let makes_value = stack
        .iter()
        .any(|symbol| is_in_any(symbol, MAKERS) && !symbol.function.contains("{closure"));
    // Putting a cache back is inlined into the drop of whatever had borrowed it.
    let returns_cache = askers(stack).iter().any(|symbol| {
        let dropped = symbol.function.strip_prefix("core::ptr::drop_in_place");
        let dropped = dropped.unwrap_or_default().trim_start_matches([':', '<']);
        dropped.starts_with("regex::") || dropped.starts_with("regex_automata::")
    });
    let is_searching = askers(stack)
        .last()
        .is_some_and(|asker| is_in(asker, "regex_automata::"));
    returns_cache || is_searching && (makes_cache || !makes_value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn symbol(function: &str) -> Symbol {
        Symbol {
            function: function.into(),
            ..Symbol::default()
        }
    }

    #[test]
    fn initialisers_are_known_in_both_manglings() {
        for function in [
            "std::sync::once_lock::OnceLock<T>::initialize",
            "<std::sync::once_lock::OnceLock<alloc::vec::Vec<u8>>>::initialize::<app::names::{closure#0}, !>",
            "std::sys::thread_local::native::lazy::Storage<T,D>::get_or_init_slow",
        ] {
            assert!(is_initialiser(&symbol(function)), "{function}");
        }
        for function in [
            "app::run::<once_cell::imp::OnceCell<u8>>",
            "std::sys::thread_local::native::lazy::destroy::<app::init::Guard>",
        ] {
            assert!(!is_initialiser(&symbol(function)), "{function}");
        }
    }
}
