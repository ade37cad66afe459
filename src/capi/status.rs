//! How a failure reaches C: a status, and a message for each thread.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::pointers::c_text;
use crate::{Error, Result};

/// The outcome of a call: `GENSEG_OK`, or one of the `GENSEG_ERROR_` numbers, which never change.
pub type GensegStatus = u32;

/// The call succeeded.
pub const GENSEG_OK: GensegStatus = 0;
/// A null pointer, a short buffer, a bad stride, an unknown constant, or a value out of range.
pub const GENSEG_ERROR_INVALID_ARGUMENT: GensegStatus = 1;
/// A file or a download could not be read or understood.
pub const GENSEG_ERROR_IO: GensegStatus = 2;
/// A model is damaged, incomplete or from a newer release.
pub const GENSEG_ERROR_BAD_WEIGHTS: GensegStatus = 3;
/// A GPU is missing or has failed.
pub const GENSEG_ERROR_DEVICE: GensegStatus = 4;
/// The work needs more than the run's `memory_limit`, or than the system or the GPU can give.
pub const GENSEG_ERROR_OUT_OF_MEMORY: GensegStatus = 5;
/// The library was built without the feature that the call needs.
pub const GENSEG_ERROR_UNSUPPORTED: GensegStatus = 6;
/// The progress callback asked to stop.
pub const GENSEG_ERROR_CANCELLED: GensegStatus = 7;
/// A bug in the library; please report the message.
pub const GENSEG_ERROR_PANIC: GensegStatus = 8;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The release of the library that is running, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn genseg_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Why this thread's last failing call failed, in UTF-8; empty if none has. It is valid until the next one.
#[unsafe(no_mangle)]
pub extern "C" fn genseg_last_error() -> *const c_char {
    // The host's exit handlers may call after the thread's storage is gone.
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs the body of an entry point, so that neither an error nor a panic leaves as anything but a status.
pub(super) fn guard(body: impl FnOnce() -> Result<()>) -> GensegStatus {
    let (status, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return GENSEG_OK,
        Ok(Err(error)) => (status_of(&error), message_of(&error)),
        Err(payload) => (GENSEG_ERROR_PANIC, format!("internal error: {}", panic_text(&*payload))),
    };
    let _ = LAST_ERROR.try_with(|last| last.replace(c_text(&message)));
    status
}

/// The error for a number that is none of the header's constants that start with `prefix`.
pub(super) fn unknown(name: &'static str, value: u32, prefix: &str) -> Error {
    Error::invalid(name, format!("is {value}, which is none of the {prefix} constants"))
}

fn status_of(error: &Error) -> GensegStatus {
    match error {
        Error::Invalid { .. } | Error::SizeMismatch { .. } => GENSEG_ERROR_INVALID_ARGUMENT,
        Error::File { .. } => GENSEG_ERROR_IO,
        Error::BadWeights(_) => GENSEG_ERROR_BAD_WEIGHTS,
        Error::Device(_) => GENSEG_ERROR_DEVICE,
        Error::MemoryLimit { .. } | Error::OutOfMemory(_) => GENSEG_ERROR_OUT_OF_MEMORY,
        Error::Unsupported { .. } => GENSEG_ERROR_UNSUPPORTED,
        Error::Cancelled => GENSEG_ERROR_CANCELLED,
    }
}

/// Rust's message, but with the memory limit under the name that it has in C.
fn message_of(error: &Error) -> String {
    match error {
        Error::MemoryLimit { what, needed, limit } => {
            format!("{what} needs {needed} bytes, above the run's `memory_limit` of {limit}")
        }
        _ => error.to_string(),
    }
}

fn panic_text(payload: &(dyn Any + Send)) -> &str {
    let formatted = || payload.downcast_ref::<String>().map(String::as_str);
    payload.downcast_ref::<&str>().copied().or_else(formatted).unwrap_or("a panic without a message")
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;
    use crate::Threads;

    fn last_error() -> String {
        // SAFETY: the message is nul-terminated, and is copied before the next call.
        unsafe { CStr::from_ptr(genseg_last_error()) }.to_str().unwrap().to_owned()
    }

    #[test]
    fn a_panic_on_a_worker_becomes_a_status() {
        let threads = Threads::new(2).unwrap();
        let status = guard(|| {
            threads.for_each(0..4, |job| assert!(job != 3, "job {job}\0broke"));
            Ok(())
        });
        assert_eq!((status, last_error().as_str()), (GENSEG_ERROR_PANIC, "internal error: job 3\\0broke"));
    }

    #[test]
    fn each_thread_keeps_its_own_message_through_later_successes() {
        assert_eq!(guard(|| Err(Error::Cancelled)), GENSEG_ERROR_CANCELLED);
        assert_eq!(std::thread::spawn(last_error).join().unwrap(), "");
        assert_eq!(guard(|| Ok(())), GENSEG_OK);
        assert_eq!(last_error(), "cancelled by the caller");
    }
}
