//! The `HEAPLINE*` variables, which start a profiler before `main`. A bad one is reported, and the
//! program runs on.

use std::env;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use super::builder::Settings;
use super::destination::{Destination, complain};
use super::reporter::Callbacks;
use super::run::{Origin, Run};
use crate::{Error, hook, os};

/// Set for child processes: the id of the process that owns the outputs, and their list.
const OWNER: &str = "HEAPLINE_OWNER";

/// The outputs that `HEAPLINE` names, and the process that they belong to.
static OUTPUTS: OnceLock<(u32, Vec<Destination>)> = OnceLock::new();

os::before_main!(before_main);

extern "C" fn before_main() {
    os::keep_loaded();
    hook::own(|| {
        if let Some(list) = env::var_os("HEAPLINE").filter(|_| !os::is_privileged()) {
            match list.to_str() {
                Some(list) => start(list)
                    .unwrap_or_else(|error| complain(format_args!("HEAPLINE is ignored: {error}"))),
                None => complain("HEAPLINE is ignored: it is not UTF-8"),
            }
        }
    });
}

pub(super) fn outputs() -> Vec<Destination> {
    let own = OUTPUTS
        .get()
        .filter(|(owner, _)| *owner == std::process::id());
    own.map(|(_, outputs)| outputs.clone()).unwrap_or_default()
}

fn start(list: &str) -> Result<(), Error> {
    let is = |item: &str, words: &[&str]| words.iter().any(|word| item.eq_ignore_ascii_case(word));
    let items = unquoted(list)
        .split(',')
        .map(unquoted)
        .filter(|item| !is(item, &["", "0", "off", "no", "false"]));
    let items: Vec<&str> = items
        .map(|item| {
            if is(item, &["on", "yes", "true"]) {
                "-"
            } else {
                item
            }
        })
        .collect();
    // The command that reads profiles is often run where the variable is still exported.
    let is_the_command = || {
        env::current_exe().is_ok_and(|path| path.file_stem().is_some_and(|name| name == "heapline"))
    };
    if items.is_empty() || !hook::is_installed() && is_the_command() {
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
    let defaults = Settings::default();
    let settings = Settings {
        stacks: setting("HEAPLINE_STACKS", str::parse).unwrap_or(defaults.stacks),
        interval: setting("HEAPLINE_INTERVAL", interval).unwrap_or(defaults.interval),
        write_interval: setting("HEAPLINE_WRITE_INTERVAL", interval)
            .unwrap_or(defaults.write_interval),
        ..defaults
    };
    if !outputs.is_empty() {
        OUTPUTS.get_or_init(|| (std::process::id(), outputs.clone()));
        Run::start(Origin::Environment, settings, outputs, Callbacks::default())?;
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
    // SAFETY: this runs from a constructor, before `main` has started any thread.
    unsafe { env::set_var(OWNER, claim) };
    true
}

/// Quotes reach a program from `docker --env-file` and from `set` on Windows.
fn unquoted(value: &str) -> &str {
    value.trim().trim_matches(['"', '\''])
}

fn setting<T>(name: &str, parse: impl Fn(&str) -> Result<T, String>) -> Option<T> {
    let value = env::var_os(name)?;
    let value = value.to_string_lossy();
    let value = Some(unquoted(&value)).filter(|value| !value.is_empty())?;
    parse(value)
        .inspect_err(|remedy| complain(format_args!("{name}={value:?} is ignored: {remedy}")))
        .ok()
}

fn interval(text: &str) -> Result<Duration, String> {
    let parsed = humantime::parse_duration(&text.to_lowercase())
        .ok()
        .filter(|interval| !interval.is_zero());
    parsed.ok_or_else(|| "use a time with its unit, such as 10ms or 2s".into())
}
