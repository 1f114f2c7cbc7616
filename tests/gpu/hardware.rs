//! The check on a real GPU. It needs 1 GiB of free VRAM, and no other process allocating there.

#[path = "../../examples/gpu/cuda.rs"]
mod cuda;
#[path = "../../examples/gpu/smi.rs"]
mod smi;

use std::panic::{AssertUnwindSafe, catch_unwind};

use heapline::assert_no_vram_growth;

use crate::stand_in::MIB;

#[test]
#[ignore = "needs an NVIDIA GPU and nvidia-smi"]
fn readings_follow_real_vram_and_agree_with_nvidia_smi() -> cuda::Result<()> {
    let cuda = cuda::Cuda::open()?;
    let visible = heapline::gpus()?;
    assert!(
        visible.iter().any(|gpu| gpu.uuid == cuda.uuid),
        "{visible:?}"
    );

    let before = smi::compare(&cuda.uuid, "with a context")?;
    let block = cuda.allocate(256 * MIB)?;
    let holding = smi::compare(&cuda.uuid, "holding 256 MiB")?;
    cuda.free(block)?;
    let after = smi::compare(&cuda.uuid, "after freeing it")?;
    for low in [before, after] {
        let [used, _, process] = [0, 1, 2].map(|index| holding[index]?.checked_sub(low[index]?));
        let rises: Vec<_> = used.into_iter().chain(process).collect();
        assert!(!rises.is_empty(), "no figure rose");
        // The driver's page tables grow a little too.
        assert!(
            rises.iter().all(|mib| (255..=264).contains(mib)),
            "{rises:?}"
        );
    }
    smi::print_cost(&cuda.uuid)?;

    let allocate = || cuda.allocate(2 * MIB).unwrap();
    assert_no_vram_growth(|| cuda.free(allocate()).unwrap());
    println!("a planted leak, on which the assertion has to fail:");
    let leak = catch_unwind(AssertUnwindSafe(|| {
        assert_no_vram_growth(|| _ = allocate())
    }));
    let message = leak.unwrap_err().downcast::<String>().unwrap();
    assert!(message.contains("keeps growing"), "{message}");
    Ok(())
}
