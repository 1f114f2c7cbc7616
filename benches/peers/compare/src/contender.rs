//! One contender, and one run of it in a process of its own.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::build;

/// The compiler flags that a program is built with.
#[derive(Clone, Copy, PartialEq)]
pub enum Flags {
    None,
    FramePointers,
}

/// A program with its own `#[global_allocator]`, in one mode.
#[derive(Clone, Copy)]
pub struct Contender {
    pub name: &'static str,
    pub program: &'static str,
    pub mode: &'static str,
    pub flags: Flags,
    /// The command that the program runs under, if any.
    pub wrapper: &'static [&'static str],
    /// The contenders that its rows and targets need. The first is what it adds its cost to.
    pub against: &'static [&'static str],
}

impl Contender {
    pub const fn new(name: &'static str, program: &'static str, mode: &'static str) -> Self {
        Contender {
            name,
            program,
            mode,
            flags: Flags::None,
            wrapper: &[],
            against: &[],
        }
    }

    /// heapline over the system allocator, in the mode of this name.
    pub const fn heapline(mode: &'static str) -> Self {
        Contender::new(mode, "with-heapline", mode)
    }

    /// A program that has no profiler, and so no modes.
    pub const fn bare(program: &'static str) -> Self {
        Contender::new(program, program, "-")
    }

    pub const fn against(self, against: &'static [&'static str]) -> Self {
        Contender { against, ..self }
    }

    pub const fn under(self, wrapper: &'static [&'static str]) -> Self {
        Contender { wrapper, ..self }
    }

    pub const fn with_frame_pointers(mut self) -> Self {
        self.flags = Flags::FramePointers;
        self
    }
}

pub struct Run {
    pub contender: &'static Contender,
    pub task: &'static str,
    pub workload: &'static str,
}

impl Run {
    /// The figures that the program prints, and its whole life as `process_ns`.
    pub fn figures(&self) -> Result<Vec<(String, f64)>> {
        let contender = self.contender;
        let folder = build::target_folder(contender.flags).join("release");
        let program = folder.join(contender.program).display().to_string();
        let call = [&program, contender.mode, self.task, self.workload];
        let words = [contender.wrapper, &call].concat();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(build::files());
        for variable in ["HEAPLINE", "HEAPLINE_STACKS", "HEAPLINE_INTERVAL"] {
            command.env_remove(variable);
        }

        let start = Instant::now();
        let output = command.output();
        let mut figures = vec![("process_ns".into(), start.elapsed().as_nanos() as f64)];
        let output = output.with_context(|| format!("cannot start {}: install it", words[0]))?;
        let errors = String::from_utf8_lossy(&output.stderr).replace('\n', " ");
        ensure!(output.status.success(), "{}: {errors}", output.status);
        for line in String::from_utf8_lossy(&output.stdout).lines() {
            if let ["figure", name, value] = line.split(' ').collect::<Vec<_>>()[..] {
                figures.push((name.into(), value.parse()?));
            }
        }
        Ok(figures)
    }
}
