//! A small training job with a slow leak, profiled in code.
//!
//! ```sh
//! cargo run --example training                  # writes training.html
//! cargo run --example training -- a.html a.json # or the files named
//! ```
//!
//! The report's first finding should be `History::record`, which keeps every step's activations.

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::HashMap;
use std::hint::black_box;
use std::time::Duration;

use heapline::{Pool, Profiler, checkpoint, profile_region};

#[global_allocator]
static ALLOC: heapline::Allocator = heapline::Allocator::system();

const DOCUMENTS: usize = 6_000;
const WORDS_PER_DOCUMENT: usize = 30;
const VOCABULARY: u32 = 8_000;
const WIDTH: usize = 256;
const BATCH: usize = 100;
const EPOCHS: usize = 4;

fn main() -> Result<(), heapline::Error> {
    let mut outputs: Vec<_> = std::env::args_os().skip(1).collect();
    if outputs.is_empty() {
        outputs.push("training.html".into());
    }
    let profiler = Profiler::builder()
        .label("sentiment, 4 epochs")
        .interval(Duration::from_millis(10))
        .start()?;

    let dataset = Dataset::load();
    let mut model = Model::new();
    let mut history = History::default();
    for epoch in 1..=EPOCHS {
        checkpoint(format!("epoch {epoch}"));
        train(&mut model, &dataset, &mut history);
        evaluate(&model, &dataset);
    }

    // A job that may be killed would name its files with `.output(path)` on the builder instead.
    let profile = profiler.stop()?;
    println!("{profile}");
    outputs.iter().try_for_each(|output| profile.save(output))
}

struct Dataset {
    documents: Vec<Vec<u32>>,
}

impl Dataset {
    fn load() -> Dataset {
        let _region = profile_region!("dataset");
        let corpus = read_corpus();
        let _region = profile_region!("tokens");
        let mut ids = HashMap::new();
        let documents = corpus.lines().map(|line| tokenize(line, &mut ids));
        Dataset {
            documents: documents.collect(),
        }
    }
}

fn read_corpus() -> String {
    let _region = profile_region!("text");
    let mut random = fastrand::Rng::with_seed(7);
    let mut corpus = String::new();
    for _ in 0..DOCUMENTS {
        for _ in 0..WORDS_PER_DOCUMENT {
            corpus += &format!("Word{} ", random.u32(..VOCABULARY));
        }
        corpus.push('\n');
    }
    corpus
}

fn tokenize(line: &str, ids: &mut HashMap<String, u32>) -> Vec<u32> {
    let mut tokens = Vec::new();
    for word in line.split_whitespace() {
        let next = ids.len() as u32;
        tokens.push(*ids.entry(word.to_lowercase()).or_insert(next));
    }
    tokens
}

struct Model {
    embeddings: Vec<f32>,
}

impl Model {
    fn new() -> Model {
        let _region = profile_region!("model");
        Model {
            embeddings: vec![0.01; VOCABULARY as usize * WIDTH],
        }
    }

    fn embed(&self, document: &[u32]) -> Vec<f32> {
        self.embeddings[document[0] as usize * WIDTH..][..WIDTH].to_vec()
    }

    fn forward(&self, batch: &[Vec<u32>]) -> Vec<f32> {
        let mut activations = Vec::new();
        for document in batch {
            activations.extend(self.embed(document));
        }
        activations
    }
}

struct Optimizer {
    momentum: Vec<f32>,
}

impl Optimizer {
    fn new(model: &Model) -> Optimizer {
        let _region = profile_region!("optimizer");
        Optimizer {
            momentum: vec![0.001; model.embeddings.len()],
        }
    }

    fn step(&mut self, model: &mut Model, activations: &[f32]) {
        let gradients: Vec<f32> = activations.iter().map(|value| value - 0.5).collect();
        let parameters = model.embeddings.iter_mut().zip(&mut self.momentum);
        for ((weight, momentum), gradient) in parameters.zip(gradients) {
            *momentum = 0.9 * *momentum + gradient;
            *weight -= 0.001 * *momentum;
        }
    }
}

#[derive(Default)]
struct History {
    steps: Vec<Vec<f32>>,
}

impl History {
    /// The leak: the loss alone would do.
    fn record(&mut self, activations: &[f32]) {
        let _region = profile_region!("history");
        self.steps.push(activations.to_vec());
    }
}

fn train(model: &mut Model, dataset: &Dataset, history: &mut History) {
    let _region = profile_region!("train");
    let mut optimizer = Optimizer::new(model);
    let _workspace = DeviceBuffer::new(24 << 20);
    for batch in dataset.documents.chunks(BATCH) {
        let activations = model.forward(batch);
        run_kernel(&activations);
        optimizer.step(model, &activations);
        history.record(&activations);
    }
}

fn evaluate(model: &Model, dataset: &Dataset) {
    let _region = profile_region!("evaluate");
    let _workspace = DeviceBuffer::new(8 << 20);
    let mut predictions = Vec::new();
    for batch in dataset.documents.chunks(3 * BATCH) {
        let activations = model.forward(batch);
        run_kernel(&activations);
        predictions.push(activations);
    }
    black_box(predictions);
}

/// Stands in for a copy to a device and the wait for its answer.
fn run_kernel(input: &[f32]) {
    let _staging = DeviceBuffer::new(size_of_val(input));
    std::thread::sleep(Duration::from_millis(12));
}

/// Memory that bypasses the global allocator, as a CUDA buffer does, so a pool accounts for it.
struct DeviceBuffer {
    start: *mut u8,
    layout: Layout,
}

impl DeviceBuffer {
    fn new(bytes: usize) -> DeviceBuffer {
        let layout = Layout::from_size_align(bytes.max(1), 256).expect("a size that fits");
        // SAFETY: the layout's size is not zero.
        let start = unsafe { System.alloc_zeroed(layout) };
        assert!(!start.is_null(), "out of memory");
        Pool::named("device").record_alloc(start as u64, bytes as u64);
        DeviceBuffer { start, layout }
    }
}

impl Drop for DeviceBuffer {
    fn drop(&mut self) {
        Pool::named("device").record_free(self.start as u64);
        // SAFETY: `new` got this block from `System` with this layout.
        unsafe { System.dealloc(self.start, self.layout) };
    }
}
