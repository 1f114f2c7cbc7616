//! Random allocator calls and regions on several threads, against a plain model.

use std::alloc::{self, Layout};
use std::sync::Mutex;
use std::thread;

use heapline::{Profiler, Region, Stacks, profile_region};

/// The first is the parent of the second and the fourth, and the second of the third.
const PATHS: [&[&str]; 4] = [&["a"], &["a", "b"], &["a", "b", "c"], &["a", "d"]];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Model {
    allocations: u64,
    deallocations: u64,
    reallocations: u64,
    allocated_bytes: u64,
    freed_bytes: u64,
    live_blocks: u64,
}

struct Block {
    address: usize,
    layout: Layout,
    owner: usize,
    fill: u8,
}

#[derive(Default)]
struct World {
    blocks: Vec<Block>,
    models: [(Model, u64); PATHS.len()],
}

impl World {
    fn apply(&mut self, owner: usize, change: impl Fn(&mut Model)) {
        for (_, (model, peak)) in PATHS
            .iter()
            .zip(&mut self.models)
            .filter(|(path, _)| PATHS[owner].starts_with(path))
        {
            change(model);
            *peak = (*peak).max(model.allocated_bytes - model.freed_bytes);
        }
    }

    fn gain(&mut self, address: *mut u8, layout: Layout, owner: usize, fill: u8) {
        assert!(address.addr().is_multiple_of(layout.align()) && !address.is_null());
        // SAFETY: the block is new and this large.
        unsafe { address.write_bytes(fill, layout.size()) };
        self.blocks.push(Block {
            address: address as usize,
            layout,
            owner,
            fill,
        });
        self.apply(owner, |model| {
            (model.allocated_bytes, model.live_blocks) = (
                model.allocated_bytes + layout.size() as u64,
                model.live_blocks + 1,
            )
        });
    }

    fn lose(&mut self, at: usize) -> Block {
        let block = self.blocks.swap_remove(at);
        assert_filled(block.address as _, block.layout.size(), block.fill);
        self.apply(block.owner, |model| {
            (model.freed_bytes, model.live_blocks) = (
                model.freed_bytes + block.layout.size() as u64,
                model.live_blocks - 1,
            )
        });
        block
    }

    fn free(&mut self, at: usize) {
        let block = self.lose(at);
        self.apply(block.owner, |model| model.deallocations += 1);
        // SAFETY: the block is live and has this layout.
        unsafe { alloc::dealloc(block.address as _, block.layout) };
    }

    fn step(&mut self, dice: &mut fastrand::Rng, region: usize) {
        let size = match dice.u8(..20) {
            0 => dice.usize(1..200_000),
            1..=3 => dice.usize(1015..1035),
            _ => dice.usize(1..300),
        };
        let action = if self.blocks.is_empty() {
            0
        } else {
            dice.u8(..10)
        };
        if action < 4 && self.blocks.len() < self.blocks.capacity() {
            let layout = Layout::from_size_align(size, 1 << dice.u8(..8)).unwrap();
            // SAFETY: the layout is not empty.
            let address = unsafe {
                if action == 0 {
                    alloc::alloc_zeroed(layout)
                } else {
                    alloc::alloc(layout)
                }
            };
            assert_filled(address, if action == 0 { size } else { 0 }, 0);
            self.apply(region, |model| model.allocations += 1);
            self.gain(address, layout, region, dice.u8(..));
        } else if action < 6 {
            let old = self.lose(dice.usize(..self.blocks.len()));
            // SAFETY: the block is live and has this layout, and the new size is not 0.
            let address = unsafe { alloc::realloc(old.address as _, old.layout, size) };
            assert_filled(address, size.min(old.layout.size()), old.fill);
            self.apply(region, |model| model.reallocations += 1);
            self.gain(
                address,
                Layout::from_size_align(size, old.layout.align()).unwrap(),
                region,
                old.fill,
            );
        } else {
            self.free(dice.usize(..self.blocks.len()));
        }
    }
}

fn assert_filled(address: *const u8, len: usize, fill: u8) {
    // SAFETY: callers name bytes of a live block that have been written.
    let bytes = unsafe { std::slice::from_raw_parts(address, len) };
    assert!(
        bytes
            .iter()
            .take(8)
            .chain(bytes.iter().rev().take(8))
            .all(|&byte| byte == fill)
    );
}

fn run(name: &str, seed: u64, threads: u64) {
    let regions = PATHS.map(|path| {
        let _top = profile_region!("{name} {seed}");
        path.iter().fold(Region::current(), |parent, name| {
            let _parent = parent.enter();
            Region::named(name)
        })
    });
    let world = Mutex::new(World {
        blocks: Vec::with_capacity(300),
        ..World::default()
    });
    thread::scope(|scope| {
        for thread in 0..threads {
            let (world, mut dice) = (&world, fastrand::Rng::with_seed(seed * 100 + thread));
            scope.spawn(move || {
                for _ in 0..400 {
                    let region = dice.usize(..PATHS.len());
                    let _guard = regions[region].enter();
                    for _ in 0..dice.u8(..20) {
                        world.lock().unwrap().step(&mut dice, region);
                    }
                }
            });
        }
    });
    let mut world = world.into_inner().unwrap();
    compare(&world, regions, seed, threads);
    while !world.blocks.is_empty() {
        world.free(0);
    }
    compare(&world, regions, seed, threads);
}

fn compare(world: &World, regions: [Region; PATHS.len()], seed: u64, threads: u64) {
    for (region, &(model, peak)) in regions.into_iter().zip(&world.models) {
        let stats = region.stats();
        let heapline::Stats {
            allocations,
            deallocations,
            reallocations,
            allocated_bytes,
            freed_bytes,
            live_blocks,
            ..
        } = stats;
        let counted = Model {
            allocations,
            deallocations,
            reallocations,
            allocated_bytes,
            freed_bytes,
            live_blocks,
        };
        assert_eq!(counted, model, "{region}, seed {seed}");
        assert_eq!(stats.live_bytes, allocated_bytes - freed_bytes);
        let slack = if threads == 1 {
            0
        } else {
            threads * (64 << 10)
        };
        assert!(
            stats.peak_bytes.abs_diff(peak) <= slack,
            "{region}: peak {} against {peak}",
            stats.peak_bytes
        );
    }
}

/// Checks the regions in every mode, and that the sites add up to them.
pub fn check() {
    let first_seed = std::env::var("SEED").map_or(0, |seed| seed.parse::<u64>().unwrap() * 4);
    for stacks in [
        Stacks::Off,
        Stacks::Sampled { bytes: 4096 },
        Stacks::Auto,
        Stacks::Every,
    ] {
        let profiler = Profiler::builder()
            .stacks(stacks)
            .interval(std::time::Duration::from_millis(1))
            .start()
            .unwrap();
        let name = format!("{stacks:?}");
        (first_seed..)
            .zip([1, 1, 2, 5])
            .for_each(|(seed, threads)| run(&name, seed, threads));
        let profile = profiler.snapshot_unnamed();
        assert_eq!(profile.bad_frees, 0);
        for (index, region) in (0..)
            .zip(&profile.regions)
            .filter(|(_, region)| region.path.starts_with(&name) && region.name == "c")
        {
            let sites = || {
                profile
                    .sites
                    .iter()
                    .filter(|site| site.region == Some(index))
            };
            assert_eq!(sites().map(|site| site.live.bytes).sum::<u64>(), 0);
            if stacks == Stacks::Every {
                assert_eq!(
                    sites().map(|site| site.allocated.bytes).sum::<u64>(),
                    region.stats.allocated_bytes
                );
            }
        }
    }
}
