//! Just enough of the CUDA driver to hold VRAM. It is loaded at run time, so no toolkit is needed.

use std::error::Error;
use std::ffi::{c_int, c_void};
use std::ptr;

use libloading::Library;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Calls the driver's function `$name`, whose parameters must be as written.
macro_rules! call {
    ($library:expr, $name:literal $(, $argument:expr => $type:ty)*) => {
        match $library.get::<unsafe extern "system" fn($($type),*) -> c_int>($name.as_bytes())?($($argument),*) {
            0 => {}
            code => return Err(format!("{} failed with CUDA error {code}", $name).into()),
        }
    };
}

/// A context on CUDA's device 0, current on the thread that opened it.
pub struct Cuda {
    library: &'static Library,
    /// The device's UUID, as NVML writes it.
    pub uuid: String,
}

impl Cuda {
    pub fn open() -> Result<Cuda> {
        let name = if cfg!(windows) {
            "nvcuda.dll"
        } else {
            "libcuda.so.1"
        };
        let (mut device, mut context, mut bytes) = (0, ptr::null_mut(), [0u8; 16]);
        // SAFETY: the signatures are those of `cuda.h`, and each pointer is to a live variable.
        let library = unsafe {
            let library = Library::new(name).map_err(|cause| format!("no CUDA driver: {cause}"))?;
            let library = Box::leak(Box::new(library));
            call!(library, "cuInit", 0 => u32);
            call!(library, "cuDeviceGet", &mut device => *mut c_int, 0 => c_int);
            call!(library, "cuDeviceGetUuid", &mut bytes => *mut [u8; 16], device => c_int);
            call!(library, "cuDevicePrimaryCtxRetain", &mut context => *mut *mut c_void, device => c_int);
            call!(library, "cuCtxSetCurrent", context => *mut c_void);
            library
        };
        let hex = format!("{:032x}", u128::from_be_bytes(bytes));
        let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|digits| &hex[digits]);
        let uuid = format!("GPU-{}", groups.join("-"));
        Ok(Cuda { library, uuid })
    }

    /// Returns the block's device address.
    pub fn allocate(&self, bytes: u64) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the signature is that of `cuda.h`, and the pointer is to a live variable.
        unsafe {
            call!(self.library, "cuMemAlloc_v2", &mut address => *mut u64, bytes as usize => usize)
        };
        Ok(address)
    }

    pub fn free(&self, address: u64) -> Result<()> {
        // SAFETY: the signature is that of `cuda.h`, and the driver refuses an unknown address.
        unsafe { call!(self.library, "cuMemFree_v2", address => u64) };
        Ok(())
    }
}
