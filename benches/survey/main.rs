//! Times every feature through Rust, C++ and the command line, beside its peer, on every input and setting.
//!
//! An argument keeps the features or inputs whose name contains it. `--quick` keeps the first setting, and
//! `--no-peers` leaves the peers out.

#[path = "../common/mod.rs"]
mod common;
mod features;
mod inputs;
mod rust;
mod worker;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use features::{FEATURES, Feature};
use inputs::{INPUTS, Input};
use worker::{Worker, shortest_ms};

/// The sides take so many turns, and each keeps its shortest time: other load on a machine only ever adds.
const ROUNDS: usize = 3;
/// A call that takes more milliseconds than this varies little, and is timed once.
const LONG: f64 = 600.0;

/// Holds this library and each peer to AVX2.
const HELD_TO_AVX2: [(&str, &str); 6] = [
    ("GENSEG_SIMD", "avx2"),
    ("OPENCV_CPU_DISABLE", "AVX512F,AVX512-SKX,AVX512-CLX,AVX512-ICL"),
    ("OPENCV_IPP", "avx2"),
    ("ATEN_CPU_CAPABILITY", "avx2"),
    ("MKL_ENABLE_INSTRUCTIONS", "AVX2"),
    ("ONEDNN_MAX_CPU_ISA", "AVX2"),
];

#[derive(Clone, Copy)]
struct Setting {
    name: &'static str,
    threads: usize,
    avx2: bool,
}

const SETTINGS: [Setting; 4] = [
    Setting { name: "2 threads", threads: 2, avx2: false },
    Setting { name: "1 thread", threads: 1, avx2: false },
    Setting { name: "2 threads, AVX2", threads: 2, avx2: true },
    Setting { name: "1 thread, AVX2", threads: 1, avx2: true },
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Side {
    Rust,
    Cpp,
    Cli,
    Peer,
}

/// Milliseconds, for each [`Side`] that a feature has.
type Times = HashMap<Side, f64>;

struct Survey {
    settings: &'static [Setting],
    with_peers: bool,
    host: PathBuf,
    /// Long times of plain peers by task and input, as two features share pydensecrf2's.
    known: HashMap<(&'static str, &'static str), f64>,
}

fn main() -> genseg::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, task, model] = &arguments[..]
        && flag == "--serve"
    {
        return rust::serve(task, model);
    }
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let mut survey = Survey {
        settings: if has("--quick") { &SETTINGS[..1] } else { &SETTINGS },
        with_peers: !has("--no-peers"),
        host: common::compile_cpp("benches/survey/host.cpp", &[]),
        known: HashMap::new(),
    };
    for feature in chosen(&FEATURES, |feature| feature.title, &arguments) {
        survey.print_table(feature, &chosen(&INPUTS, |input| input.name, &arguments));
    }
    Ok(())
}

/// Those that an argument names, or else all.
fn chosen<'a, T>(all: &'a [T], name: fn(&T) -> &str, arguments: &[String]) -> Vec<&'a T> {
    let is_named = |item: &&T| arguments.iter().any(|argument| name(item).contains(argument));
    let any_is_named = all.iter().any(|item| is_named(&item));
    all.iter().filter(|item| !any_is_named || is_named(item)).collect()
}

impl Survey {
    fn print_table(&mut self, feature: &Feature, inputs: &[&Input]) {
        println!("\n## {}\n", feature.title);
        feature.peer.inspect(|peer| println!("Peer: {}.\n", peer.name));
        let names: Vec<_> = self.settings.iter().map(|setting| setting.name).collect();
        println!(
            "| Input | {} | To a photograph |\n|---|{}--:|",
            names.join(" | "),
            "--:|".repeat(names.len())
        );
        let (mut workers, mut photographs) = (HashMap::new(), HashMap::new());
        for input in inputs {
            let row = self.measure(feature, input, &mut workers);
            let cells: Vec<_> = row.iter().map(cell).collect();
            let (area, time) = (input.size.area(), row[0][&Side::Rust]);
            let odd = photographs.get(&area).map(|usual| format!("{:.1}×", time / usual));
            photographs.entry(area).or_insert(time);
            println!("| {} | {} | {} |", input.name, cells.join(" | "), odd.unwrap_or_default());
        }
    }

    fn measure(
        &mut self,
        feature: &Feature,
        input: &Input,
        workers: &mut HashMap<(Side, bool), Worker>,
    ) -> Vec<Times> {
        let folder = tempfile::tempdir().unwrap();
        let image = input.write(feature.given, folder.path());
        let peer = feature.peer.filter(|_| self.with_peers);
        let plain_peer = peer.filter(|peer| peer.is_plain).map(|peer| (peer.task, input.name));
        let sides = [
            (Side::Rust, true),
            (Side::Peer, peer.is_some()),
            (Side::Cpp, feature.task != "exports"),
            (Side::Cli, feature.command.is_some()),
        ];
        let mut row = vec![Times::new(); self.settings.len()];
        row[0].extend(plain_peer.and_then(|key| self.known.get(&key)).map(|&time| (Side::Peer, time)));
        for _ in 0..ROUNDS {
            for (index, (&setting, times)) in self.settings.iter().zip(&mut row).enumerate() {
                for (side, _) in sides.into_iter().filter(|&(_, present)| present) {
                    let shortest = times.get(&side).copied();
                    let is_shared = side == Side::Peer && plain_peer.is_some() && index > 0;
                    if is_shared || shortest.is_some_and(|time| time > LONG) {
                        continue;
                    }
                    let start = || Worker::start(&mut self.command(feature, side, setting));
                    let time = match side {
                        Side::Cli => time_cli(self.command(feature, side, setting), feature, setting, &image),
                        _ => workers
                            .entry((side, setting.avx2))
                            .or_insert_with(start)
                            .time(setting.threads, &image),
                    };
                    times.insert(side, shortest.unwrap_or(time).min(time));
                }
            }
        }
        if let Some(key) = plain_peer {
            let time = row[0][&Side::Peer];
            row.iter_mut().for_each(|times| _ = times.insert(Side::Peer, time));
            self.known.extend((time > LONG).then_some((key, time)));
        }
        row
    }

    fn command(&self, feature: &Feature, side: Side, setting: Setting) -> Command {
        let Feature { task, model, peer, .. } = *feature;
        let (program, arguments) = match side {
            Side::Rust => (std::env::current_exe().unwrap(), vec!["--serve", task, model]),
            Side::Cpp => (self.host.clone(), vec![task, model]),
            Side::Cli => (env!("CARGO_BIN_EXE_genseg").into(), vec![]),
            Side::Peer => ("python3".into(), vec!["benches/peers/survey.py", peer.unwrap().task, model]),
        };
        let mut command = Command::new(program);
        command.args(arguments).envs(HELD_TO_AVX2.into_iter().filter(|_| setting.avx2));
        command
    }
}

/// From the start of the process to its files.
fn time_cli(mut command: Command, feature: &Feature, setting: Setting, image: &Path) -> f64 {
    let (array, output) = (image.with_added_extension("npy"), image.with_file_name("output"));
    let words = feature.command.unwrap().split(' ');
    command.args(words.map(|word| if word == "ARRAY" { &array } else { Path::new(word) }));
    command.arg(image).arg("-o").arg(output).args(["--threads", &setting.threads.to_string()]);
    shortest_ms(|| {
        let result = command.output().unwrap();
        assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    })
}

/// Rust / C++ / command line, and how many times as fast as the peer Rust is.
fn cell(times: &Times) -> String {
    let figure = |value: f64| format!("{value:.*}", usize::from(value < 10.0) + usize::from(value < 1.0));
    let ours = [Side::Rust, Side::Cpp, Side::Cli]
        .map(|side| times.get(&side).map_or("–".into(), |&ms| figure(ms)));
    let ratio = times.get(&Side::Peer).map(|peer| format!(" **{}×**", figure(peer / times[&Side::Rust])));
    ours.join(" / ") + &ratio.unwrap_or_default()
}
