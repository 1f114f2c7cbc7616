//! Profiles a program that holds real VRAM, and compares heapline's readings with `nvidia-smi`'s.
//!
//! Run it with `cargo run --example gpu`. It needs an NVIDIA driver and 1 GiB of free VRAM.

mod cuda;
mod smi;

use heapline::{Pool, Profiler, checkpoint, profile_region};

#[global_allocator]
static ALLOC: heapline::Allocator = heapline::Allocator::system();

fn main() -> cuda::Result<()> {
    let profiler = Profiler::builder().start()?;
    let cuda = cuda::Cuda::open()?;
    smi::compare(&cuda.uuid, "with a context")?;

    // The driver knows the process's total. A pool tells which part of the program holds it.
    let pool = Pool::named("cuda");
    let mut blocks = Vec::new();
    for (name, bytes) in [("weights", 256 << 20), ("activations", 128 << 20)] {
        checkpoint(name);
        let _region = profile_region!("{}", name);
        let address = cuda.allocate(bytes)?;
        pool.record_alloc(address, bytes);
        blocks.push(address);
        smi::compare(&cuda.uuid, &format!("with the {name}"))?;
    }

    checkpoint("done");
    for address in blocks {
        cuda.free(address)?;
        pool.record_free(address);
    }
    smi::compare(&cuda.uuid, "after freeing both")?;
    smi::print_cost(&cuda.uuid)?;

    println!("\n{}", profiler.stop()?);
    Ok(())
}
