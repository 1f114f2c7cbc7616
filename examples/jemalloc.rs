//! Profiles a program that runs on jemalloc, and has jemalloc say why RSS is above the live heap.
//!
//! Run it with `cargo run --example jemalloc`. It needs the `stats` feature of `tikv-jemallocator`
//! and of `tikv-jemalloc-ctl`.

#[cfg(unix)]
mod jemalloc {
    use heapline::profile::{AllocatorUsage, Arena};
    use tikv_jemalloc_ctl::{Access, AsName, arenas, epoch};
    use tikv_jemallocator::Jemalloc;

    #[global_allocator]
    static ALLOC: heapline::Allocator<Jemalloc> = heapline::Allocator::new(Jemalloc);

    pub struct Stats;

    impl heapline::AllocatorStats for Stats {
        fn usage(&self) -> Result<AllocatorUsage, String> {
            usage().map_err(|cause| format!("jemalloc gave no statistics: {cause}"))
        }
    }

    fn usage() -> tikv_jemalloc_ctl::Result<AllocatorUsage> {
        /// jemalloc's index for the sum of all arenas.
        const ALL: u32 = 4096;
        // jemalloc refreshes its statistics only when asked.
        epoch::advance()?;
        let total = arena(ALL)?;
        // An arena that no thread has used yet has no statistics.
        let arenas = (0..arenas::narenas::read()?).flat_map(arena).collect();
        Ok(AllocatorUsage {
            name: "jemalloc".into(),
            used_bytes: total.used_bytes,
            free_bytes: total.free_bytes,
            arenas,
        })
    }

    fn arena(index: u32) -> tikv_jemalloc_ctl::Result<Arena> {
        let read = |name: &str| name.name().read().map(|value: usize| value as u64);
        let stat = |name| read(&format!("stats.arenas.{index}.{name}\0"));
        let used_bytes = stat("small.allocated")? + stat("large.allocated")?;
        let held_bytes = (stat("pactive")? + stat("pdirty")?) * read("arenas.page\0")?;
        Ok(Arena {
            used_bytes,
            free_bytes: held_bytes.saturating_sub(used_bytes),
        })
    }
}

#[cfg(unix)]
fn main() -> Result<(), heapline::Error> {
    let profiler = heapline::Profiler::builder()
        .allocator_stats(jemalloc::Stats)
        .start()?;

    // Every page keeps some live blocks, so jemalloc can give none of them back.
    let mut cache: Vec<_> = (0..200_000).map(|_| vec![1u8; 500]).collect();
    cache.iter_mut().step_by(2).for_each(|it| *it = Vec::new());
    std::hint::black_box(&cache);

    println!("{}", profiler.stop()?);
    Ok(())
}

#[cfg(not(unix))]
fn main() {
    eprintln!("this example needs jemalloc, and so a Unix");
}
