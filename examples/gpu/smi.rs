//! Compares heapline's readings with `nvidia-smi`'s.

use std::process::Command;
use std::time::{Duration, Instant};

use heapline::Gpus;
use heapline::profile::GpuReading;

use super::cuda::Result;

/// One GPU's used, total and process memory in MiB, which is `nvidia-smi`'s unit.
pub type Figures = [Option<u64>; 3];

pub fn heapline_reading(uuid: &str) -> Result<GpuReading> {
    Ok(Gpus::Only(vec![uuid.into()]).read()?.remove(0).reading)
}

/// Prints both tools' figures, and returns heapline's. It is an error if they differ by more than
/// rounding, so nothing else should be allocating on the GPU.
pub fn compare(uuid: &str, moment: &str) -> Result<Figures> {
    let reading = heapline_reading(uuid)?;
    let ours = [
        reading.used_bytes,
        reading.total_bytes,
        reading.process_bytes,
    ];
    let ours = ours.map(|bytes| Some(bytes? >> 20));
    let theirs = smi_figures(uuid)?;
    println!("{moment}:");
    let mut agree = true;
    for (index, label) in ["used", "total", "this process"].iter().enumerate() {
        let pair = [ours[index], theirs[index]];
        let [a, b] = pair.map(|mib| mib.map_or("unknown".into(), |mib| format!("{mib} MiB")));
        println!("  {label:12}  heapline {a:>10}  nvidia-smi {b:>10}");
        agree &= match pair {
            [Some(a), Some(b)] => a.abs_diff(b) <= 1,
            // In some containers nvidia-smi shows 0 for a share that it does not know.
            [None, None | Some(0)] => true,
            _ => false,
        };
    }
    agree
        .then_some(ours)
        .ok_or("heapline and nvidia-smi disagree".into())
}

/// Prints the least time that each tool takes for a reading.
pub fn print_cost(uuid: &str) -> Result<()> {
    let ours = fastest(200, || heapline_reading(uuid))?;
    let theirs = fastest(10, || query(uuid, "--query-gpu=memory.used"))?;
    println!("one reading: heapline {ours:.1?}, nvidia-smi {theirs:.1?}");
    Ok(())
}

fn fastest<T>(calls: u32, call: impl Fn() -> Result<T>) -> Result<Duration> {
    (0..calls).try_fold(Duration::MAX, |least, _| {
        let start = Instant::now();
        call()?;
        Ok(least.min(start.elapsed()))
    })
}

fn smi_figures(uuid: &str) -> Result<Figures> {
    let device = query(uuid, "--query-gpu=memory.used,memory.total")?;
    let (used, total) = device.split_once(',').ok_or("nvidia-smi gave no figures")?;
    let processes = query(uuid, "--query-compute-apps=pid,used_memory")?;
    let pid = format!("{},", std::process::id());
    let process = processes.lines().find_map(|line| line.strip_prefix(&pid));
    Ok([Some(used), Some(total), process].map(|mib| mib?.trim().parse().ok()))
}

fn query(uuid: &str, query: &str) -> Result<String> {
    let output = Command::new("nvidia-smi")
        .args([query, "--format=csv,noheader,nounits", "-i", uuid])
        .output()
        .map_err(|cause| format!("cannot run nvidia-smi: {cause}"))?;
    let text = String::from_utf8(output.stdout)?;
    if !output.status.success() {
        return Err(format!("nvidia-smi failed: {}", text.trim()).into());
    }
    Ok(text)
}
