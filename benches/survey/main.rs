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
/// For each round, the milliseconds beyond which a call is not worth another turn.
const LONG: [f64; ROUNDS] = [5000.0, 2500.0, 700.0];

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

struct Row<'a> {
    input: &'a Input,
    image: PathBuf,
    /// For each setting.
    times: Vec<Times>,
    _folder: tempfile::TempDir,
}

struct Survey {
    settings: &'static [Setting],
    with_peers: bool,
    host: PathBuf,
    /// The times of plain peers by task and input, which all settings and features share.
    plain: HashMap<(&'static str, &'static str), f64>,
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
        plain: HashMap::new(),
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
        let mut photographs = HashMap::new();
        for Row { input, times, .. } in self.measure(feature, inputs) {
            let cells: Vec<_> = times.iter().map(cell).collect();
            let (area, time) = (input.size.area(), times[0][&Side::Rust]);
            let odd = photographs
                .get(&area)
                .filter(|_| input.is_odd())
                .map(|usual| format!("{:.1}×", time / usual));
            photographs.entry(area).or_insert(time);
            println!("| {} | {} | {} |", input.name, cells.join(" | "), odd.unwrap_or_default());
        }
    }

    fn measure<'a>(&mut self, feature: &Feature, inputs: &[&'a Input]) -> Vec<Row<'a>> {
        let row = |&input: &&'a Input| {
            let folder = tempfile::tempdir().unwrap();
            let times = vec![Times::new(); self.settings.len()];
            Row { input, image: input.write(feature.given, folder.path()), times, _folder: folder }
        };
        let mut rows: Vec<_> = inputs.iter().filter(|input| feature.suits(input)).map(row).collect();
        let mut workers = HashMap::new();
        // A whole round lies between two turns of one case, so that a slow spell of the machine spoils only one.
        for round in 0..ROUNDS {
            rows.iter_mut().for_each(|row| self.take_turns(feature, row, round, &mut workers));
        }
        rows
    }

    fn take_turns(
        &mut self,
        feature: &Feature,
        row: &mut Row<'_>,
        round: usize,
        workers: &mut HashMap<(Side, bool), Worker>,
    ) {
        let peer = feature.peer.filter(|_| self.with_peers);
        let sides = [
            (Side::Rust, true),
            (Side::Peer, peer.is_some()),
            (Side::Cpp, feature.task != "exports"),
            (Side::Cli, feature.command.is_some()),
        ];
        for (index, (&setting, times)) in self.settings.iter().zip(&mut row.times).enumerate() {
            for (side, _) in sides.into_iter().filter(|&(_, present)| present) {
                let plain = peer
                    .filter(|peer| side == Side::Peer && peer.is_plain)
                    .map(|peer| (peer.task, row.input.name));
                let mut shortest = plain.map_or(times.get(&side), |key| self.plain.get(&key)).copied();
                let is_long = shortest.is_some_and(|time| time > LONG[round]);
                if !(is_long || plain.is_some() && index > 0) {
                    let command = || self.command(feature, side, setting);
                    let time = match side {
                        Side::Cli => time_cli(command(), feature, setting, &row.image),
                        _ => {
                            let worker = workers.entry((side, setting.avx2));
                            worker
                                .or_insert_with(|| Worker::start(&mut command()))
                                .time(setting.threads, &row.image)
                        }
                    };
                    shortest = Some(shortest.unwrap_or(time).min(time));
                }
                self.plain.extend(plain.zip(shortest));
                times.extend(shortest.map(|time| (side, time)));
            }
        }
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
