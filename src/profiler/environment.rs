//! The `HEAPLINE*` variables, which start a profiler before `main`. A bad one is reported, and the
//! program runs on.

use std::env;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use super::builder::{DEPTHS, Settings};
use super::destination::{Destination, complain};
use super::reporter::Callbacks;
use super::run::{Origin, Run};
use super::variables::{self, unquoted};
use crate::{Error, Stacks, hook, os};

const STACKS: &str = "HEAPLINE_STACKS";
const DEPTH: &str = "HEAPLINE_DEPTH";
const INTERVAL: &str = "HEAPLINE_INTERVAL";
const WRITE_INTERVAL: &str = "HEAPLINE_WRITE_INTERVAL";
/// Set for child processes: the id of the process that owns the outputs, and their list.
const OWNER: &str = "HEAPLINE_OWNER";

/// The outputs that `HEAPLINE` names, and the process that they belong to.
static OUTPUTS: OnceLock<(u32, Vec<Destination>)> = OnceLock::new();

static DEFAULTS: OnceLock<Defaults> = OnceLock::new();

/// What the other variables say. They hold wherever code does not say otherwise.
#[derive(Clone, Copy, Default)]
pub(super) struct Defaults {
    pub stacks: Option<Stacks>,
    pub depth: Option<usize>,
    pub interval: Option<Duration>,
    pub write_interval: Option<Duration>,
}

os::before_main!(before_main);

extern "C" fn before_main() {
    os::keep_loaded();
    let is_set = |name| env::var_os(name).is_some();
    hook::own(|| {
        if os::is_privileged()
            || !["HEAPLINE", STACKS, DEPTH, INTERVAL, WRITE_INTERVAL]
                .into_iter()
                .any(is_set)
        {
            return;
        }
        DEFAULTS.get_or_init(|| Defaults {
            stacks: setting(STACKS, str::parse),
            depth: setting(DEPTH, |text| {
                text.parse()
                    .ok()
                    .filter(|depth| DEPTHS.contains(depth))
                    .ok_or_else(|| format!("use 1 to {}", DEPTHS.end()))
            }),
            interval: setting(INTERVAL, variables::interval),
            write_interval: setting(WRITE_INTERVAL, variables::interval),
        });
        match env::var_os("HEAPLINE").unwrap_or_default().to_str() {
            Some(list) => start(list)
                .unwrap_or_else(|error| complain(format_args!("HEAPLINE is ignored: {error}"))),
            None => complain("HEAPLINE is ignored: it is not UTF-8"),
        }
    });
}

pub(super) fn defaults() -> Defaults {
    DEFAULTS.get().copied().unwrap_or_default()
}

pub(super) fn outputs() -> Vec<Destination> {
    let own = OUTPUTS
        .get()
        .filter(|(owner, _)| *owner == std::process::id());
    own.map(|(_, outputs)| outputs.clone()).unwrap_or_default()
}

fn start(list: &str) -> Result<(), Error> {
    let items = variables::items(list);
    // The command that reads profiles is often run where the variable is still exported.
    let is_the_command = os::program_name().trim_end_matches(".exe") == "heapline";
    if items.is_empty() || !hook::is_installed() && is_the_command {
        return Ok(());
    }
    crate::counters::check_installed()?;

    let inherited = !claim(list);
    let destination = |item: &&str| {
        let destination = Destination::new(Path::new(item), inherited);
        destination
            .inspect_err(|error| {
                complain(format_args!("an output in HEAPLINE is ignored: {error}"))
            })
            .ok()
    };
    let outputs: Vec<_> = items.iter().filter_map(destination).collect();
    if !outputs.is_empty() {
        OUTPUTS.get_or_init(|| (std::process::id(), outputs.clone()));
        Run::start(
            Origin::Environment,
            Settings::default(),
            outputs,
            Callbacks::default(),
        )?;
    }
    Ok(())
}

/// Claims `list` for this process, unless an ancestor has. `exec` keeps the claim.
fn claim(list: &str) -> bool {
    let claim = format!("{}:{list}", std::process::id());
    let owner = env::var(OWNER).unwrap_or_default();
    if owner != claim
        && owner
            .split_once(':')
            .is_some_and(|(_, claimed)| claimed == list)
    {
        return false;
    }
    if !os::has_other_threads() {
        // SAFETY: this runs from a constructor, and no other thread is there to read the environment.
        unsafe { env::set_var(OWNER, claim) };
    }
    true
}

fn setting<T>(name: &str, parse: impl Fn(&str) -> Result<T, String>) -> Option<T> {
    let value = env::var_os(name)?;
    let value = value.to_string_lossy();
    let value = Some(unquoted(&value)).filter(|value| !value.is_empty())?;
    parse(value)
        .inspect_err(|remedy| complain(format_args!("{name}={value:?} is ignored: {remedy}")))
        .ok()
}
