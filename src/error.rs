use std::path::{Path, PathBuf};

use crate::Size;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each message names the input and what was wrong with it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument or setting has a value that cannot be used.
    #[error("`{name}` {problem}")]
    Invalid {
        /// The argument or setting.
        name: &'static str,
        /// What it was, and what would have worked.
        problem: String,
    },
    /// Two inputs that must cover the same pixels do not.
    #[error("`{name}` is {found}, but must be {expected}")]
    SizeMismatch {
        /// The input of the wrong size.
        name: &'static str,
        /// Its size.
        found: Size,
        /// The size that the other inputs call for.
        expected: Size,
    },
    /// A file could not be read, understood or written.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// The cause.
        problem: String,
    },
    /// A model is damaged, incomplete or from a newer release.
    #[error("bad weights: {0}")]
    BadWeights(String),
    /// The work would need more memory than [`Run::with_memory_limit`](crate::Run::with_memory_limit) allows.
    #[error("{what} needs {} MiB, above the memory limit of {} MiB (--memory-limit, or Run::with_memory_limit)", needed.div_ceil(1 << 20), limit >> 20)]
    MemoryLimit {
        /// The work that was refused.
        what: &'static str,
        /// Bytes needed.
        needed: u64,
        /// Bytes allowed.
        limit: u64,
    },
    /// The system or the GPU refused an allocation.
    #[error("out of memory: {0}")]
    OutOfMemory(String),
    /// A compute device is missing or has failed.
    #[error("{0}")]
    Device(String),
    /// This build lacks the cargo feature that the call needs.
    #[error("{what} needs a build with the cargo feature `{feature}`")]
    Unsupported {
        /// What was asked for.
        what: String,
        /// The missing feature.
        feature: &'static str,
    },
    /// The progress callback asked to stop.
    #[error("cancelled by the caller")]
    Cancelled,
}

impl Error {
    /// An [`Error::Invalid`]; `problem` continues a sentence that starts with the name.
    pub fn invalid(name: &'static str, problem: impl Into<String>) -> Self {
        Self::Invalid { name, problem: problem.into() }
    }

    /// An [`Error::File`] that blames `path` for `cause`.
    pub fn file(path: impl AsRef<Path>, cause: impl ToString) -> Self {
        Self::File { path: path.as_ref().to_owned(), problem: cause.to_string() }
    }
}
