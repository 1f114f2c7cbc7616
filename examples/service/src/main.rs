//! A service whose cache never stops growing, and the routes that show it.
//!
//! ```sh
//! cargo run --manifest-path examples/service/Cargo.toml -- 6060
//! curl -X POST 127.0.0.1:6060/images/cat
//! go tool pprof -top http://127.0.0.1:6060/debug/pprof/heap
//! curl 127.0.0.1:6060/metrics
//! ```

use std::collections::HashMap;
use std::error::Error;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{MethodRouter, get, post};
use heapline::{Format, Pool, Profiler};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;

#[global_allocator]
static ALLOC: heapline::Allocator = heapline::Allocator::system();

const IMAGE_BYTES: usize = 1 << 20;
const TEXTURE_BYTES: u64 = 4 << 20;

struct Service {
    profiler: Profiler,
    prometheus: PrometheusHandle,
    images: Mutex<HashMap<String, Vec<u8>>>,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let port = std::env::args().nth(1).map_or(Ok(6060), |it| it.parse());
    let port: u16 = port.map_err(|_| "give a port number, or 0 for any free one")?;
    let service = Service {
        profiler: Profiler::builder().start()?,
        prometheus: PrometheusBuilder::new().install_recorder()?,
        images: Mutex::default(),
    };
    let routes = Router::new()
        .route("/images/{name}", post(add_image))
        .route("/metrics", get(metrics))
        // Go serves its one heap profile under both names, and collectors ask for either.
        .route("/debug/pprof/heap", profile(Format::Pprof))
        .route("/debug/pprof/allocs", profile(Format::Pprof))
        .route("/debug/heapline.json", profile(Format::Json))
        .with_state(Arc::new(service));

    // A profile shows function names and source paths, so it is not for the open network.
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, routes).await?)
}

async fn add_image(State(service): State<Arc<Service>>, Path(name): Path<String>) -> StatusCode {
    let image = {
        let _region = heapline::profile_region!("images");
        vec![1; IMAGE_BYTES]
    };
    let mut images = service.images.lock().unwrap();
    if images.insert(name, image).is_none() {
        // Here a real service would copy the image to a GPU.
        Pool::named("textures").record_alloc(images.len() as u64, TEXTURE_BYTES);
    }
    StatusCode::CREATED
}

async fn metrics(State(service): State<Arc<Service>>) -> Result<String, StatusCode> {
    off_the_runtime(move || {
        heapline::record_metrics();
        Ok(service.prometheus.render())
    })
    .await
}

fn profile(format: Format) -> MethodRouter<Arc<Service>> {
    get(move |State(service): State<Arc<Service>>| {
        off_the_runtime(move || {
            let mut body = Vec::new();
            service.profiler.snapshot().write(format, &mut body)?;
            Ok(body)
        })
    })
}

/// Naming stacks and asking a GPU's driver can each take long enough to hold up other requests.
async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> Result<T, StatusCode> {
    match spawn_blocking(work).await {
        Ok(Ok(body)) => Ok(body),
        _ => Err(StatusCode::INTERNAL_SERVER_ERROR),
    }
}
