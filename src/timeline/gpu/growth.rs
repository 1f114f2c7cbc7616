//! The assertion that VRAM stops growing.

use super::{GpuReader, Gpus, NOT_LISTED};
use crate::hook::own;
use crate::profile::{Bytes, Gpu, GpuReading, Printable};

/// The runs in which caches may fill. The driver hands out VRAM 2 MiB at a time, so it takes
/// about as many again for a small leak to show.
const WARM_UP_RUNS: usize = 64;

/// Runs `work` repeatedly, and panics if VRAM on a [visible](Gpus::Visible) GPU keeps growing.
///
/// It passes if runs 65 to 128 need no more VRAM than those before, or else if runs 129 to 256 do
/// not. `work` should wait for the GPU before it returns.
///
/// It judges this process's VRAM, so run it apart from other GPU tests. Where the driver has no
/// figure for the process, as in many containers, it judges each GPU's used VRAM, which other
/// processes move too.
///
/// # Panics
///
/// Also if VRAM cannot be measured, with the reason.
///
/// ```no_run
/// # fn train_one_batch() {}
/// heapline::assert_no_vram_growth(|| train_one_batch());
/// ```
#[track_caller]
pub fn assert_no_vram_growth(mut work: impl FnMut()) {
    let reader = match own(|| GpuReader::open(&Gpus::Visible)) {
        Ok(reader) => reader,
        Err(reason) => panic!("VRAM cannot be measured: {reason}"),
    };
    let mut runs = Vec::new();
    let mut growth = String::new();
    for count in [2 * WARM_UP_RUNS, 4 * WARM_UP_RUNS] {
        while runs.len() < count {
            work();
            own(|| runs.push(reader.read()));
        }
        match growth_in_second_half(&runs) {
            Ok(lines) if lines.is_empty() => return,
            Ok(lines) => growth = lines,
            Err(reason) => panic!("VRAM cannot be measured: {reason}"),
        }
    }
    panic!("VRAM keeps growing:{growth}");
}

/// One line for each GPU whose highest reading is in the later half of `runs`.
fn growth_in_second_half(runs: &[Vec<Gpu>]) -> Result<String, String> {
    let (early, late) = runs.split_at(runs.len() / 2);
    let latest = &runs[runs.len() - 1];
    let has_share = |gpu: &Gpu| gpu.reading.process_bytes.is_some();
    let is_absent = |gpu: &Gpu| gpu.reading.process_unknown.as_deref() == Some(NOT_LISTED);
    let mut lines = String::new();
    for (index, gpu) in latest.iter().enumerate() {
        let peaks = |figure: fn(&GpuReading) -> Option<u64>| {
            let peak = |runs: &[Vec<Gpu>]| {
                let mut figures = runs.iter().map(|run| figure(&run[index].reading));
                figures.try_fold(0, |peak, figure| Some(figure?.max(peak)))
            };
            peak(early).zip(peak(late))
        };
        let uuid = Printable(&gpu.uuid);
        let (whose, (before, after)) = if let Some(peaks) = peaks(|it| it.process_bytes) {
            ("this process", peaks)
        } else if let Some(peaks) = peaks(|it| it.used_bytes) {
            // The driver knows this process, and never saw it on this GPU.
            if latest.iter().any(has_share) && runs.iter().all(|run| is_absent(&run[index])) {
                continue;
            }
            ("all processes", peaks)
        } else {
            let mut readings = runs.iter().map(|run| &run[index].reading);
            let reason = readings.find_map(|reading| reading.device_unknown.as_deref());
            return Err(format!("{uuid}: {}", reason.unwrap_or_default()));
        };
        if after > before {
            lines += &format!(
                "\n  {uuid}, {whose}: {} after {} runs and {} after {}, or {} more per run",
                Bytes(before),
                early.len(),
                Bytes(after),
                runs.len(),
                Bytes((after - before) / late.len() as u64),
            );
        }
    }
    Ok(lines)
}
