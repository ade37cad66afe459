use std::ops::ControlFlow;

use crate::{Error, Result, Threads};

/// What a call may use, and how it reports: threads, a memory limit, progress and cancellation.
///
/// ```
/// use genseg::{Run, Threads};
/// use std::ops::ControlFlow;
///
/// let threads = Threads::new(2)?;
/// let report = |done: f32| {
///     eprintln!("{:.0}%", done * 100.0);
///     ControlFlow::Continue(())
/// };
/// let run = Run::new(&threads).with_memory_limit(1 << 30).with_progress(&report);
/// # Ok::<(), genseg::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Run<'a> {
    threads: &'a Threads,
    memory_limit: u64,
    progress: Option<&'a dyn Fn(f32) -> ControlFlow<()>>,
    /// The part of the caller's 0..1 that this run's own 0..1 stands for.
    span: (f32, f32),
}

impl<'a> Run<'a> {
    /// The memory limit of a new run: 8 GiB.
    pub const DEFAULT_MEMORY_LIMIT: u64 = 8 << 30;

    /// A run on `threads`, with the default memory limit and no progress reports.
    pub fn new(threads: &'a Threads) -> Self {
        Self { threads, memory_limit: Self::DEFAULT_MEMORY_LIMIT, progress: None, span: (0.0, 1.0) }
    }

    /// Refuses, before it starts, any stage whose working memory would exceed `bytes`.
    #[must_use]
    pub fn with_memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: bytes, ..self }
    }

    /// Calls `progress` on the calling thread between steps, with a fraction that never decreases.
    /// Returning `Break` ends the call with [`Error::Cancelled`].
    #[must_use]
    pub fn with_progress(self, progress: &'a dyn Fn(f32) -> ControlFlow<()>) -> Self {
        Self { progress: Some(progress), ..self }
    }

    /// The threads to work on.
    pub fn threads(&self) -> &'a Threads {
        self.threads
    }

    /// The memory limit in bytes.
    pub fn memory_limit(&self) -> u64 {
        self.memory_limit
    }

    /// A run for the step that takes this one from the fraction `from` to `to`.
    #[must_use]
    pub fn part(&self, from: f32, to: f32) -> Self {
        Self { span: (self.overall(from), self.overall(to)), ..*self }
    }

    /// Reports that `done` of `total` steps are finished.
    ///
    /// # Errors
    /// [`Error::Cancelled`] if the callback asks to stop.
    pub fn checkpoint(&self, done: usize, total: usize) -> Result<()> {
        let fraction = self.overall(done as f32 / total.max(1) as f32);
        match self.progress.map(|report| report(fraction)) {
            Some(ControlFlow::Break(())) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }

    /// Checks the product of `factors`, a count of bytes that `what` needs, against the memory limit.
    pub(crate) fn require_memory(&self, what: &'static str, factors: &[usize]) -> Result<()> {
        let needed = factors.iter().fold(1u64, |product, &factor| product.saturating_mul(factor as u64));
        if needed > self.memory_limit {
            return Err(Error::MemoryLimit { what, needed, limit: self.memory_limit });
        }
        Ok(())
    }

    fn overall(&self, fraction: f32) -> f32 {
        let (from, to) = self.span;
        // The clamp keeps rounding from stepping past the start of the next part.
        (from + (to - from) * fraction).min(to)
    }
}

/// Checks that the system can give `bytes` now, as it may not under a cap on the process.
/// Without this, the allocation that failed later would end the process.
pub(crate) fn require_available(what: &str, bytes: u64) -> Result<()> {
    let mut trial = Vec::<u8>::new();
    let refused = trial.try_reserve_exact(usize::try_from(bytes).unwrap_or(usize::MAX)).is_err();
    std::hint::black_box(trial);
    if refused {
        return Err(Error::OutOfMemory(format!(
            "the system refused the {} MiB that {what} needs",
            bytes >> 20
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[test]
    fn parts_report_on_the_callers_scale_and_cancel() {
        let seen = RefCell::new(Vec::new());
        let report = |done: f32| {
            seen.borrow_mut().push(done);
            if done < 1.0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let threads = Threads::single();
        let run = Run::new(&threads).with_progress(&report).part(0.5, 1.0);
        run.part(0.0, 0.5).checkpoint(1, 2).unwrap();
        assert!(matches!(run.checkpoint(2, 2), Err(Error::Cancelled)));
        assert_eq!(*seen.borrow(), [0.625, 1.0]);
    }

    #[test]
    fn an_overflowing_need_is_over_the_limit() {
        let threads = Threads::single();
        let run = Run::new(&threads);
        assert!(run.require_memory("work", &[1024, 1024]).is_ok());
        assert!(matches!(run.require_memory("work", &[usize::MAX, 4]), Err(Error::MemoryLimit { .. })));
    }
}
