//! glibc's own account of its heap.

use std::ffi::{CStr, c_void};
use std::{mem, ptr};

use crate::profile::{AllocatorUsage, Arena};

/// Walks every free list under its arena's lock, so it is for snapshots and not for ticks.
pub(crate) fn glibc_usage() -> Result<AllocatorUsage, String> {
    // Linking to `mallinfo2` would keep the program from starting on an older glibc.
    let (mallinfo2, glibc) = look_up(c"mallinfo2")
        .ok_or("glibc's statistics need version 2.33 or later, linked dynamically")?;
    if look_up(c"malloc").is_some_and(|(_, library)| library != glibc) {
        return Err("`malloc` is not glibc's: give the profiler an `allocator_stats`".into());
    }
    // SAFETY: this is the signature of `mallinfo2`, which has no preconditions.
    let info =
        unsafe { mem::transmute::<*mut c_void, extern "C" fn() -> libc::mallinfo2>(mallinfo2) }();
    let xml = malloc_info().ok_or("glibc's `malloc_info` failed")?;
    Ok(AllocatorUsage {
        name: "glibc".into(),
        // Blocks with a mapping of their own are in no arena.
        used_bytes: (info.uordblks + info.hblkhd) as u64,
        free_bytes: info.fordblks as u64,
        arenas: xml.split("<heap ").skip(1).filter_map(arena).collect(),
    })
}

/// The address of a symbol, and that of the library which defines it.
fn look_up(name: &CStr) -> Option<(*mut c_void, *mut c_void)> {
    // SAFETY: `name` is a C string, zeroes are a valid `Dl_info`, and `dladdr` takes any address.
    unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        let mut info: libc::Dl_info = mem::zeroed();
        (!symbol.is_null() && libc::dladdr(symbol, &mut info) != 0)
            .then_some((symbol, info.dli_fbase))
    }
}

fn malloc_info() -> Option<String> {
    let (mut buffer, mut length) = (ptr::null_mut(), 0);
    // SAFETY: both variables outlive the stream. Once it is closed, `buffer` is null or a C string
    // that is ours to free.
    unsafe {
        let stream = libc::open_memstream(&raw mut buffer, &raw mut length);
        if stream.is_null() {
            return None;
        }
        let written = libc::malloc_info(0, stream) == 0;
        let closed = libc::fclose(stream) == 0;
        let text = (written && closed && !buffer.is_null())
            .then(|| CStr::from_ptr(buffer).to_string_lossy().into_owned());
        libc::free(buffer.cast());
        text
    }
}

/// Reads one `<heap>` element, whose totals are lines like `<total type="fast" size="96"/>`.
fn arena(xml: &str) -> Option<Arena> {
    let size = |kind: &str| -> Option<u64> {
        let value = xml.split_once(kind)?.1.split_once("size=\"")?.1;
        value.split_once('"')?.0.parse().ok()
    };
    // A glibc without fast bins has no such line.
    let free_bytes = size("\"fast\"").unwrap_or(0) + size("\"rest\"")?;
    Some(Arena {
        used_bytes: size("\"current\"")?.saturating_sub(free_bytes),
        free_bytes,
    })
}

#[cfg(test)]
mod tests {
    use std::alloc::{GlobalAlloc, Layout, System};

    use super::*;

    #[test]
    fn holes_between_blocks_are_free_bytes_of_an_arena() {
        const HALF: u64 = 8 << 20;
        if look_up(c"mallinfo2").is_none() {
            return assert!(glibc_usage().unwrap_err().contains("2.33"));
        }
        let layout = Layout::new::<[u8; 4096]>();
        // SAFETY: the layout is not empty.
        let blocks: Vec<_> = (0..4096).map(|_| unsafe { System.alloc(layout) }).collect();
        let free_every_other = |first: usize| {
            for &block in blocks[first..].iter().step_by(2) {
                // SAFETY: each block came from `System` with this layout, and is freed once.
                unsafe { System.dealloc(block, layout) };
            }
        };
        free_every_other(0);
        let usage = glibc_usage().unwrap();
        free_every_other(1);
        let holds_half = |used: u64, free: u64| used >= HALF && free >= HALF * 9 / 10;
        assert!(holds_half(usage.used_bytes, usage.free_bytes), "{usage:?}");
        let mut arenas = usage.arenas.iter();
        assert!(arenas.any(|it| holds_half(it.used_bytes, it.free_bytes)));
    }
}
