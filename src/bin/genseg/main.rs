//! The `genseg` command.

mod crf;
mod dataset;
#[cfg(feature = "nn")]
mod embed;
mod eval;
mod inputs;
mod model;
#[cfg(feature = "nn")]
mod objects;
mod print;
mod progress;
#[cfg(feature = "train")]
mod samples;
mod segment;
#[cfg(feature = "train")]
mod train;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use genseg::{Result, Run, Threads};

/// Splits any photograph into regions.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads to use; 0 means one for each core
    #[arg(long, global = true, default_value_t = 0, value_name = "N", value_parser = clap::value_parser!(u16).range(..=Threads::MAX as i64))]
    threads: u16,
    /// Refuse work that needs more memory than this
    #[arg(long, global = true, default_value_t = Run::DEFAULT_MEMORY_LIMIT >> 20, value_name = "MIB")]
    memory_limit: u64,
}

#[derive(Subcommand)]
enum Command {
    Segment(segment::Args),
    Crf(crf::Args),
    #[cfg(feature = "nn")]
    Embed(embed::Args),
    #[cfg(feature = "nn")]
    Propose(objects::propose::Args),
    #[cfg(feature = "nn")]
    Detect(objects::detect::Args),
    Eval(eval::Args),
    #[cfg(feature = "train")]
    #[command(subcommand)]
    Train(train::Part),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    if cli.threads > 0 {
        // candle computes the losses of training on threads of its own, and only this limits them.
        #[allow(unsafe_code)]
        // SAFETY: no other thread has started.
        unsafe {
            std::env::set_var("RAYON_NUM_THREADS", cli.threads.to_string());
        }
    }
    match execute(cli) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn execute(cli: Cli) -> Result<()> {
    let threads = Threads::new(cli.threads.into())?;
    let run = Run::new(&threads).with_memory_limit(cli.memory_limit.saturating_mul(1 << 20));
    match cli.command {
        Command::Segment(args) => segment::execute(args, &run),
        Command::Crf(args) => crf::execute(args, &run),
        #[cfg(feature = "nn")]
        Command::Embed(args) => embed::execute(args, &run),
        #[cfg(feature = "nn")]
        Command::Propose(args) => objects::propose::execute(args, &run),
        #[cfg(feature = "nn")]
        Command::Detect(args) => objects::detect::execute(args, &run),
        Command::Eval(args) => eval::execute(args, &run),
        #[cfg(feature = "train")]
        Command::Train(part) => train::execute(part, &run),
    }
}
