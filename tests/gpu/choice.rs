//! Which GPUs are read.

use heapline::{ErrorKind, Gpus};

use crate::stand_in::*;

/// The UUIDs without their `GPU-`, or the error.
fn chosen(gpus: Gpus) -> String {
    match gpus.read() {
        Ok(gpus) => {
            let uuids = gpus.iter().map(|gpu| gpu.uuid.trim_start_matches("GPU-"));
            uuids.collect::<Vec<_>>().join(" ")
        }
        Err(error) => error.to_string(),
    }
}

fn visible(list: &str) -> String {
    set_variable("CUDA_VISIBLE_DEVICES", list);
    chosen(Gpus::Visible)
}

fn only(names: &[&str]) -> Gpus {
    Gpus::Only(names.iter().map(|&name| name.into()).collect())
}

#[test]
fn the_variable_is_read_as_cuda_reads_it() {
    with_gpus(4, |_| {
        assert_eq!(chosen(Gpus::default()), "a0 b1 b2 d3");
        assert_eq!(visible("2,0"), "b2 a0");
        assert_eq!(visible(" 3, 1,"), "d3 b1");
        assert_eq!(visible("GPU-d,GPU-b1"), "d3 b1");
        assert_eq!(visible("MIG-e4"), "MIG-e4");
        assert_eq!(visible("0,2,-1,1"), "a0 b2");
        assert_eq!(visible("1,4,0"), "b1");
        for list in ["", "-1", "NoDevFiles", "GPU-b", "MIG-f5"] {
            let expected = format!("CUDA_VISIBLE_DEVICES={list:?} hides every GPU");
            assert_eq!(visible(list), expected);
        }
        assert_eq!(chosen(Gpus::All), "a0 b1 b2 d3");
    });
}

#[test]
fn an_index_among_different_models_is_not_guessed() {
    with_gpus(3, |driver| {
        driver.devices[2].model.set(1);
        assert_eq!(visible("0"), "a0 b1 b2");
        assert_eq!(visible("GPU-b2"), "b2");
        set_variable("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
        assert_eq!(visible("0"), "a0");
    });
}

#[test]
fn a_forbidden_gpu_takes_no_cuda_index() {
    with_gpus(2, |driver| {
        driver.devices[0].open_error.set(NO_PERMISSION);
        assert_eq!(visible("0"), "b1");
        driver.devices[1].open_error.set(NO_PERMISSION);
        assert!(visible("0").contains("no permission"));
    });
}

#[test]
fn named_gpus_are_taken_as_people_type_them() {
    with_gpus(4, |_| {
        set_variable("CUDA_VISIBLE_DEVICES", "1");
        assert_eq!(chosen(only(&["3", "GPU-a"])), "d3 a0");
        assert_eq!(chosen(only(&[" gpu-B2 ", "d3", "2"])), "b2 d3");
        assert_eq!(chosen(only(&["0, 1,"])), "a0 b1");
    });
}

#[test]
fn a_name_that_fits_no_one_gpu_is_refused_with_the_choices() {
    with_gpus(3, |_| {
        for names in [&["0", "3"][..], &["GPU-b"], &["GPU-f"], &["GPU-"], &[]] {
            let error = only(names).read().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Setting);
            let message = error.to_string();
            assert!(message.contains(names.last().unwrap_or(&"empty")));
            assert!(message.ends_with("0 (GPU-a0), 1 (GPU-b1), 2 (GPU-b2)"));
        }
    });
}
