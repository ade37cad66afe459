//! The processes that do the timing, so that Rust, C++ and the peers can take turns.
//!
//! A worker reads lines of `THREADS IMAGE`. For each it repeats its task for a [`SLICE`], and prints the shortest
//! time in milliseconds.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

const SLICE: Duration = Duration::from_millis(40);

pub struct Worker {
    process: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Worker {
    pub fn start(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, answers }
    }

    pub fn time(&mut self, threads: usize, image: &Path) -> f64 {
        writeln!(self.process.stdin.as_ref().unwrap(), "{threads} {}", image.display()).unwrap();
        self.answers.next().expect("the worker failed").unwrap().parse().unwrap()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        _ = self.process.wait();
    }
}

pub fn shortest_ms(mut work: impl FnMut()) -> f64 {
    let (start, mut shortest) = (Instant::now(), Duration::MAX);
    while start.elapsed() < SLICE {
        let call = Instant::now();
        work();
        shortest = shortest.min(call.elapsed());
    }
    shortest.as_secs_f64() * 1e3
}
