//! What the benchmarks share: timing, peak memory, the data folder, C++ hosts and the Python peers.
#![allow(dead_code, reason = "each benchmark uses its own part")]

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

/// The median time of `runs` calls in milliseconds, after one call to warm up.
pub fn median_ms<R>(runs: usize, mut work: impl FnMut() -> R) -> f64 {
    std::hint::black_box(work());
    let mut times: Vec<f64> = (0..runs)
        .map(|_| {
            let start = Instant::now();
            std::hint::black_box(work());
            start.elapsed().as_secs_f64() * 1e3
        })
        .collect();
    times.sort_by(f64::total_cmp);
    times[runs / 2]
}

/// The most memory that this process has held so far, in MB.
pub fn peak_memory_mb() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("the benchmarks need Linux");
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("a peak is reported");
    line.trim_end_matches("kB").trim().parse::<f64>().expect("a number of KiB") * 1024.0 / 1e6
}

/// A path under the folder that `GENSEG_DATA` names.
pub fn data(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("GENSEG_DATA").expect("GENSEG_DATA names the data folder")).join(path)
}

/// Runs `benches/peers/{script}` with the first `python3` on the path, and parses the JSON that it prints.
pub fn peer<T: serde::de::DeserializeOwned>(
    script: &str,
    args: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> T {
    let script = Path::new("benches/peers").join(script);
    let output = Command::new("python3")
        .arg(&script)
        .args(args)
        .stderr(Stdio::inherit())
        .output()
        .expect("python3 runs");
    assert!(output.status.success(), "{} failed", script.display());
    serde_json::from_slice(&output.stdout).expect("the peer prints JSON")
}

/// Installs the C library in cargo's scratch folder, and builds `source` against it. Returns the result's path.
pub fn compile_cpp(source: &str, flags: &[&str]) -> PathBuf {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (prefix, built) = (scratch.join("prefix"), scratch.join(Path::new(source).file_stem().unwrap()));
    let succeeds = |command: &mut Command| assert!(command.status().unwrap().success(), "{command:?} failed");
    // What cargo tells a running benchmark would make the build scripts of some dependencies run again.
    let own = std::env::vars_os().map(|(name, _)| name).filter(|name| {
        ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"]
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
    });
    succeeds(own.fold(Command::new("packaging/install.sh").arg(&prefix), Command::env_remove));
    let prefix = prefix.display();
    let library =
        [format!("-I{prefix}/include"), format!("-L{prefix}/lib"), format!("-Wl,-rpath,{prefix}/lib")];
    let mut compiler = Command::new("c++");
    succeeds(
        compiler
            .args(["-std=c++17", "-O2", source])
            .args(flags)
            .args(library)
            .args(["-lgenseg", "-o"])
            .arg(&built),
    );
    built
}
