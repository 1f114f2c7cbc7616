//! A figure is the driver's, or unknown with the reason.

use heapline::profile::GpuReading;
use heapline::{ErrorKind, Gpus, gpus};

use crate::stand_in::*;

fn first() -> GpuReading {
    gpus().unwrap().remove(0).reading
}

#[track_caller]
fn assert_unknown(figure: Option<u64>, reason: Option<String>, expected: &str) {
    assert_eq!(figure, None);
    let reason = reason.unwrap();
    assert!(reason.contains(expected), "{reason}");
}

#[track_caller]
fn assert_no_gpus(expected: &str) {
    let error = gpus().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Gpu);
    assert!(error.to_string().contains(expected), "{error}");
}

#[test]
fn each_gpu_has_its_own_fresh_figures() {
    with_gpus(2, |driver| {
        driver.devices[1].used.set(6 * GIB);
        driver.devices[1].compute.set(5 * GIB);
        let [a, b] = gpus().unwrap().try_into().unwrap();
        assert_eq!((&*a.uuid, &*b.uuid), ("GPU-a0", "GPU-b1"));
        assert_eq!(a.name.as_deref(), Some("Model 0"));
        assert_eq!(a.reading.used_bytes, Some(2 * GIB));
        assert_eq!(a.reading.process_bytes, Some(GIB));
        assert_eq!(b.reading.total_bytes, Some(8 * GIB));
        assert_eq!(b.reading.used_percent(), Some(75.0));
        assert_eq!(b.reading.process_bytes, Some(5 * GIB));
        assert_eq!(b.reading.device_unknown.or(b.reading.process_unknown), None);

        driver.devices[0].used.set(3 * GIB);
        assert_eq!(first().used_bytes, Some(3 * GIB));
        assert_eq!(driver.inits.get(), 1);
    });
}

#[test]
fn a_library_that_cannot_be_loaded_is_named() {
    in_child(|folder| {
        std::fs::write(folder.join(LIBRARY), "").unwrap();
        assert_no_gpus("no NVIDIA driver was found");
        assert_no_gpus(LIBRARY);
    });
}

#[test]
fn a_driver_that_fails_to_start_gives_the_reason_and_is_tried_again() {
    with_gpus(0, |driver| {
        driver.init_error.set(DRIVER_NOT_LOADED);
        assert_no_gpus("not loaded");
        driver.init_error.set(LIB_RM_VERSION_MISMATCH);
        assert_no_gpus("differ in version");
        driver.init_error.set(0);
        assert_no_gpus("sees no GPU");
        driver.count.set(1);
        assert_eq!(first().used_bytes, Some(2 * GIB));
    });
}

#[test]
fn choosing_none_leaves_the_driver_alone() {
    with_gpus(1, |driver| {
        assert_eq!(Gpus::None.read(), Ok(Vec::new()));
        assert_eq!(driver.inits.get(), 0);
    });
}

#[test]
fn the_process_has_a_figure_where_the_device_has_none() {
    with_gpus(1, |driver| {
        for (error, reason) in [(NOT_SUPPORTED, "does not report"), (NO_PERMISSION, "MIG")] {
            driver.devices[0].memory_error.set(error);
            let reading = first();
            assert_eq!((reading.total_bytes, reading.used_percent()), (None, None));
            assert_eq!(reading.process_bytes, Some(GIB));
            assert_unknown(reading.used_bytes, reading.device_unknown, reason);
        }
    });
}

#[test]
fn a_share_that_the_driver_hides_is_unknown_and_not_zero() {
    with_gpus(1, |driver| {
        for (bytes, error, reason) in [
            (NOT_LISTED, 0, "does not list this process"),
            (UNAVAILABLE, 0, "no figure per process"),
            (0, 0, "no figure per process"),
            (GIB, NOT_SUPPORTED, "does not report"),
        ] {
            driver.devices[0].compute.set(bytes);
            driver.devices[0].process_error.set(error);
            let reading = first();
            assert_eq!(reading.used_bytes, Some(2 * GIB));
            assert_unknown(reading.process_bytes, reading.process_unknown, reason);
        }
    });
}

#[test]
fn a_process_that_draws_is_counted_once() {
    with_gpus(1, |driver| {
        driver.devices[0].graphics.set(GIB);
        assert_eq!(first().process_bytes, Some(GIB));
        driver.devices[0].compute.set(NOT_LISTED);
        assert_eq!(first().process_bytes, Some(GIB));
    });
}

#[test]
fn a_lost_gpu_keeps_its_place_and_the_others_are_read() {
    with_gpus(2, |driver| {
        driver.devices[0].open_error.set(GPU_LOST);
        let [lost, good] = gpus().unwrap().try_into().unwrap();
        let reading = lost.reading;
        assert_unknown(reading.used_bytes, reading.device_unknown, "lost");
        assert_unknown(reading.process_bytes, reading.process_unknown, "lost");
        assert_eq!(good.reading.used_bytes, Some(2 * GIB));

        set_variable("CUDA_VISIBLE_DEVICES", "1");
        assert_eq!(gpus().unwrap(), [good]);
    });
}
