//! Names for the frames of a stripped program, from a binary that has kept them.

use std::fs::File;
use std::path::Path;

use addr2line::Loader;
use heapline::Profile;
use heapline::profile::Symbol;
use object::{Object, ReadCache};

use crate::Result;

/// Gives every frame in `binary` its functions and lines, unless it has lines already.
pub fn add_from(binary: &Path, profiles: &mut [Profile]) -> Result<()> {
    add(binary, profiles)
        .map_err(|cause| format!("cannot name frames from {binary:?}: {cause}").into())
}

fn add(binary: &Path, profiles: &mut [Profile]) -> Result<()> {
    let id = build_id(binary)?;
    let mut modules = profiles.iter().flat_map(|profile| &profile.modules);
    let executable = modules.clone().next().and_then(|it| it.build_id.clone());
    if !modules.any(|module| module.build_id.as_ref() == Some(&id)) {
        let wanted = executable.as_deref().unwrap_or("none").escape_debug();
        return Err(format!(
            "its build id is {id}, and the profiled program's is {wanted}; \
             use a file from the same build"
        )
        .into());
    }

    let loader = Loader::new(binary)?;
    let mut damage = Ok(());
    for profile in profiles {
        profile.name_frames(|module, frame| {
            let has_lines = frame.symbols.iter().any(|symbol| symbol.line.is_some());
            if has_lines || module.build_id.as_ref() != Some(&id) {
                return Vec::new();
            }
            symbols_at(&loader, frame.offset).unwrap_or_else(|error| {
                damage = Err(error);
                Vec::new()
            })
        });
    }
    damage
}

fn build_id(binary: &Path) -> Result<String> {
    let bytes = ReadCache::new(File::open(binary)?);
    let object = object::File::parse(&bytes)
        .map_err(|_| "it is not an executable, a library or a debug file")?;
    if object.symbol_table().is_none() && !object.has_debug_symbols() {
        return Err("it is stripped too; use the unstripped file or its debug file".into());
    }
    let uuid = object.mach_uuid()?;
    let id = object.build_id()?.or(uuid.as_ref().map(|uuid| &uuid[..]));
    let id =
        id.ok_or("it has no build id; link with -C link-arg=-Wl,--build-id and profile again")?;
    Ok(id.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Innermost first.
fn symbols_at(loader: &Loader, address: u64) -> Result<Vec<Symbol>> {
    let from_symbol_table = loader.find_symbol(address);
    let named = |mangled: &str| {
        let mut symbol = Symbol::default();
        symbol.function = addr2line::demangle_auto(mangled.into(), None).into();
        symbol
    };
    let mut symbols = Vec::new();
    let mut frames = loader.find_frames(address)?;
    while let Some(frame) = frames.next()? {
        let from_debug_info = frame.function.as_ref().and_then(|it| it.raw_name().ok());
        if let Some(mut symbol) = from_debug_info.as_deref().or(from_symbol_table).map(named) {
            symbol.file = frame
                .location
                .as_ref()
                .and_then(|at| at.file)
                .map(Into::into);
            symbol.line = frame.location.and_then(|at| at.line);
            symbols.push(symbol);
        }
    }
    if symbols.is_empty() {
        symbols.extend(from_symbol_table.map(named));
    }
    Ok(symbols)
}
