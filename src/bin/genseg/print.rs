//! Results on standard output. `println!` would panic if that is a closed pipe.

use std::fmt::Display;
use std::io::Write;

use genseg::{Error, Result};

pub fn text(text: impl Display) -> Result<()> {
    writeln!(std::io::stdout(), "{text}").map_err(|cause| Error::file("standard output", cause))
}

pub fn json(value: &impl serde::Serialize) -> Result<()> {
    text(serde_json::to_string(value).expect("results are plain data"))
}
