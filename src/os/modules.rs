//! The executable and the libraries that are loaded.

use std::ops::Range;

/// A binary in memory.
pub(crate) struct LoadedModule {
    pub path: String,
    pub build_id: Option<String>,
    /// What is added to the binary's own addresses.
    pub bias: usize,
    /// From its lowest segment to its highest.
    pub span: Range<usize>,
    /// Its `.eh_frame_hdr`, and the whole segment that holds it.
    #[cfg_attr(
        any(
            not(target_arch = "x86_64"),
            not(target_os = "linux"),
            heapline_portable
        ),
        expect(dead_code)
    )]
    pub unwind_tables: Option<(Range<usize>, Range<usize>)>,
}

/// Returns once no other thread is listing the loaded binaries.
pub(crate) fn wait_for_module_list() {
    #[cfg(target_os = "linux")]
    {
        extern "C" fn stop(_: *mut libc::dl_phdr_info, _: usize, _: *mut libc::c_void) -> i32 {
            1
        }
        // SAFETY: the callback uses no pointer.
        unsafe { libc::dl_iterate_phdr(Some(stop), std::ptr::null_mut()) };
    }
}

/// A build id as it is written.
pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Every loaded binary, in the order of loading, or none where they cannot be listed.
///
/// This takes the loader's lock, so it is never called inside the allocator.
#[cfg(not(target_os = "linux"))]
pub(crate) fn loaded_modules() -> Vec<LoadedModule> {
    Vec::new()
}

#[cfg(target_os = "linux")]
pub(crate) use linux::loaded_modules;

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::{CStr, c_int, c_void};
    use std::slice;

    use super::LoadedModule;

    pub(crate) fn loaded_modules() -> Vec<LoadedModule> {
        unsafe extern "C" fn add(
            info: *mut libc::dl_phdr_info,
            _: usize,
            all: *mut c_void,
        ) -> c_int {
            // SAFETY: `all` is the vector below, and the loader keeps `info`'s binary mapped.
            unsafe { (*all.cast::<Vec<LoadedModule>>()).push(describe(&*info)) };
            0
        }
        let mut modules = Vec::<LoadedModule>::new();
        // SAFETY: `add` gets the pointer that it expects.
        unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut modules).cast()) };
        if let (Some(program), Ok(path)) = (modules.first_mut(), std::env::current_exe()) {
            program.path = path.to_string_lossy().into_owned();
        }
        modules
    }

    /// # Safety
    /// `info` is the loader's, and its binary stays mapped during the call.
    unsafe fn describe(info: &libc::dl_phdr_info) -> LoadedModule {
        let bias = info.dlpi_addr as usize;
        // SAFETY: the loader gives that many program headers.
        let headers = unsafe { slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let segments = |kind| {
            headers
                .iter()
                .filter(move |header| header.p_type == kind)
                .map(move |header| {
                    let start = bias.wrapping_add(header.p_vaddr as usize);
                    start..start + header.p_memsz as usize
                })
        };
        let loaded_around = |address| segments(libc::PT_LOAD).find(|load| load.contains(&address));
        let build_id = segments(libc::PT_NOTE)
            .filter(|notes| loaded_around(notes.start).is_some())
            .find_map(|notes| {
                // SAFETY: the notes lie in a loaded segment.
                build_id(unsafe { slice::from_raw_parts(notes.start as _, notes.len()) })
            });
        // SAFETY: a name that is there ends in a NUL.
        let name = (!info.dlpi_name.is_null()).then(|| unsafe { CStr::from_ptr(info.dlpi_name) });
        LoadedModule {
            path: name.unwrap_or_default().to_string_lossy().into_owned(),
            build_id,
            bias,
            span: segments(libc::PT_LOAD)
                .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
                .unwrap_or_default(),
            unwind_tables: segments(libc::PT_GNU_EH_FRAME)
                .find_map(|index| Some((index.clone(), loaded_around(index.start)?))),
        }
    }

    fn build_id(mut notes: &[u8]) -> Option<String> {
        const NT_GNU_BUILD_ID: usize = 3;
        loop {
            let word =
                |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?) as usize);
            let (name_len, value_len, kind) = (word(0)?, word(4)?, word(8)?);
            let (name, rest) = notes[12..].split_at_checked(name_len.next_multiple_of(4))?;
            if kind == NT_GNU_BUILD_ID && name == b"GNU\0" {
                return rest.get(..value_len).map(super::hex);
            }
            notes = rest.get(value_len.next_multiple_of(4)..)?;
        }
    }
}
