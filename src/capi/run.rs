//! Threads, the memory limit, progress and cancellation.

use std::ffi::{c_int, c_void};
use std::ops::ControlFlow;

use super::pointers::{answer, create, free, optional, required};
use super::sized::{self, Growable};
use super::status::GensegStatus;
use crate::{Error, Result, Run, Threads};

/// Worker threads, which any number of calls may use at once.
pub struct GensegThreads {
    threads: Threads,
    /// The process that has them: `fork` copies no threads, so a child would wait for them for ever.
    process: u32,
}

/// Hears how much of a call is done, from 0 to 1 and never less than before. It runs on the calling thread, between
/// steps. Returning anything but 0 ends the call with `GENSEG_ERROR_CANCELLED`. It must not throw or longjmp.
pub type GensegProgress = Option<unsafe extern "C" fn(fraction: f32, user: *mut c_void) -> c_int>;

/// What a call may use, and how it reports.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct GensegRun {
    struct_size: usize,
    /// Default: null, which works on the calling thread and starts no other.
    threads: *const GensegThreads,
    /// A stage that would need more bytes than this is refused before it starts. Default: 8 GiB.
    memory_limit: u64,
    /// Default: null.
    progress: GensegProgress,
    /// Passed to `progress`.
    user: *mut c_void,
}

// SAFETY: it starts with its size, and holds numbers and nullable pointers.
unsafe impl Growable for GensegRun {}

impl Default for GensegRun {
    fn default() -> Self {
        Self {
            struct_size: 0,
            threads: std::ptr::null(),
            memory_limit: Run::DEFAULT_MEMORY_LIMIT,
            progress: None,
            user: std::ptr::null_mut(),
        }
    }
}

/// Owns what the [`Run`] of one call borrows.
pub(super) struct Call {
    threads: Threads,
    memory_limit: u64,
    progress: Option<Box<dyn Fn(f32) -> ControlFlow<()>>>,
}

impl Call {
    pub(super) unsafe fn read(run: *const GensegRun) -> Result<Self> {
        let GensegRun { threads, memory_limit, progress, user, .. } =
            sized::read_or("run", run, GensegRun::default())?;
        let threads = match optional("threads", threads)? {
            Some(handle) if handle.is_inherited() => {
                return Err(Error::invalid(
                    "threads",
                    "were started before this process was forked; make new ones",
                ));
            }
            Some(handle) => handle.threads.clone(),
            None => Threads::single(),
        };
        let progress = progress.map(|report| -> Box<dyn Fn(f32) -> _> {
            Box::new(move |fraction| match report(fraction, user) {
                0 => ControlFlow::Continue(()),
                _ => ControlFlow::Break(()),
            })
        });
        Ok(Self { threads, memory_limit, progress })
    }

    pub(super) fn run(&self) -> Run<'_> {
        let run = Run::new(&self.threads).with_memory_limit(self.memory_limit);
        self.progress.as_deref().map_or(run, |progress| run.with_progress(progress))
    }
}

impl GensegThreads {
    fn is_inherited(&self) -> bool {
        self.threads.count() > 1 && self.process != std::process::id()
    }
}

/// Fills `out` with the defaults; `size` is its `sizeof`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_run_init(out: *mut GensegRun, size: usize) -> GensegStatus {
    sized::init(out, size, || Ok(GensegRun::default()))
}

/// Starts `count` threads, at most 1,024. 0 means one for each core; 1 starts none and works on the calling thread.
/// Results do not depend on the count. A forked child needs threads of its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_threads_new(count: usize, out: *mut *mut GensegThreads) -> GensegStatus {
    create(out, || Ok(GensegThreads { threads: Threads::new(count)?, process: std::process::id() }))
}

/// How many threads work at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_threads_count(
    threads: *const GensegThreads,
    out: *mut usize,
) -> GensegStatus {
    answer(out, || Ok(required("threads", threads)?.threads.count()))
}

/// Tells the threads to end, and does not wait for them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_threads_free(threads: *mut GensegThreads) {
    // Waking a parent's threads takes locks that they may have held at the fork.
    if !threads.as_ref().is_some_and(GensegThreads::is_inherited) {
        free(threads);
    }
}
