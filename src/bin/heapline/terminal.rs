//! Printing, with colour and progress only on a terminal, and no panic on a closed pipe.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use clap::builder::styling::{AnsiColor, Style};

use crate::Result;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Prints `text` and one line break after it.
pub fn print(text: impl Display) -> Result<()> {
    let text = text.to_string();
    printed(writeln!(anstream::stdout(), "{}", text.trim_end()))
}

/// Judges a write to standard output. A reader that has seen enough, as `head` has, is no error.
pub fn printed(written: io::Result<()>) -> Result<()> {
    match written {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to standard output: {cause}").into())
        }
        _ => Ok(()),
    }
}

pub fn error(message: impl Display) {
    let _ = writeln!(anstream::stderr(), "{BAD}error:{BAD:#} {message}");
}

pub fn note(message: impl Display) {
    let _ = writeln!(anstream::stderr(), "note: {message}");
}

/// Runs `work`. If that takes a while, a terminal shows what is going on and for how long.
pub fn with_progress<T>(doing: &str, file: &Path, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let (working, done) = mpsc::channel::<()>();
    let file = file.file_name().unwrap_or_default();
    thread::scope(|scope| {
        scope.spawn(move || {
            let started = Instant::now();
            let mut line = String::new();
            while done.recv_timeout(Duration::from_millis(300)) == Err(RecvTimeoutError::Timeout) {
                line = format!("{doing} {file:?}: {:.1} s", started.elapsed().as_secs_f32());
                let _ = write!(io::stderr(), "\r{line}");
            }
            if !line.is_empty() {
                let _ = write!(io::stderr(), "\r{}\r", " ".repeat(line.len()));
            }
        });
        let _working = working;
        work()
    })
}
