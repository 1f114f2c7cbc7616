//! Reads the GPUs on a thread of their own, since a driver call can take seconds.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::gpu::{GpuReader, Gpus};
use crate::Error;
use crate::hook::threads::spawn_own;
use crate::profile::Gpu;

/// However costly a reading is, the next comes this soon, unless the interval is longer.
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// The latest answer, and when it came.
type Latest = Mutex<Option<(Instant, Result<Vec<Gpu>, Error>)>>;

/// The thread ends when this is dropped. It is never waited for: it may be stuck in the driver.
pub(crate) struct GpuWatch {
    latest: Arc<Latest>,
    is_stopping: Arc<AtomicBool>,
    interval: Duration,
    thread: Option<JoinHandle<()>>,
}

impl GpuWatch {
    pub fn start(gpus: Gpus, interval: Duration) -> std::io::Result<GpuWatch> {
        let mut watch = GpuWatch {
            latest: Arc::default(),
            is_stopping: Arc::default(),
            interval,
            thread: None,
        };
        // Loading is done here: a `fork` in the midst of another thread's `dlopen` leaves the child's
        // loader broken, and programs often fork just after they start.
        let answer = match gpus {
            Gpus::None => Some(Ok(Vec::new())),
            _ => GpuReader::load_driver().err().map(Err),
        };
        if let Some(answer) = answer {
            *watch.latest.lock() = Some((Instant::now(), answer));
            return Ok(watch);
        }
        let (latest, is_stopping) = (watch.latest.clone(), watch.is_stopping.clone());
        watch.thread = Some(spawn_own("gpu", move || {
            let reader = GpuReader::open(&gpus);
            while !is_stopping.load(Relaxed) {
                let began = Instant::now();
                let answer = reader.as_ref().map(GpuReader::read).map_err(Error::clone);
                *latest.lock() = Some((Instant::now(), answer));
                if reader.is_err() {
                    return;
                }
                thread::park_timeout(interval.max((began.elapsed() * 50).min(LONGEST_PAUSE)));
            }
        })?);
        Ok(watch)
    }

    /// The latest readings, unless the driver has kept the next ones waiting.
    pub fn fresh(&self) -> Vec<Gpu> {
        match &*self.latest.lock() {
            Some((read, Ok(gpus))) if read.elapsed() / 3 < self.interval.max(LONGEST_PAUSE) => {
                gpus.clone()
            }
            _ => Vec::new(),
        }
    }

    /// The latest readings, or why there are none.
    pub fn latest(&self) -> Result<Vec<Gpu>, String> {
        match &*self.latest.lock() {
            Some((_, answer)) => answer.clone().map_err(|error| error.to_string()),
            None => Err("the GPU driver had not answered yet".into()),
        }
    }
}

impl Drop for GpuWatch {
    fn drop(&mut self) {
        self.is_stopping.store(true, Relaxed);
        self.thread
            .iter()
            .for_each(|thread| thread.thread().unpark());
    }
}
