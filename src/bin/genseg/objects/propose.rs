//! `genseg propose`.

use std::num::NonZeroUsize;

use genseg::proposals::Proposer;
use genseg::{Result, Run};

use super::{SearchArgs, Seen};

/// Lists regions that may be objects, best first
#[derive(clap::Args)]
pub struct Args {
    /// The most proposals for each image
    #[arg(long, default_value = "100", value_name = "N")]
    count: NonZeroUsize,
    #[command(flatten)]
    search: SearchArgs,
}

pub fn execute(args: Args, run: &Run<'_>) -> Result<()> {
    let proposer = Proposer::from_weights(&args.search.weights()?)?;
    let search = |seen: Seen<'_>, run: &Run<'_>| {
        let proposals = proposer.propose(&seen.scene, args.count.get(), run)?;
        Ok(run.threads().map(&proposals, |proposal| seen.entry(&proposal.mask, proposal.score, None)))
    };
    args.search.write("proposal", run, search, |_| {})
}
