//! Holds real VRAM through the CUDA driver, and compares heapline's readings with `nvidia-smi`'s.
//!
//! Run it with `cargo run --example gpu`.

mod cuda;
mod smi;

fn main() -> cuda::Result<()> {
    let cuda = cuda::Cuda::open()?;
    smi::compare(&cuda.uuid, "with a context")?;
    let block = cuda.allocate(256 << 20)?;
    smi::compare(&cuda.uuid, "holding 256 MiB")?;
    cuda.free(block)?;
    smi::print_cost(&cuda.uuid)
}
