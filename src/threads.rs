use std::sync::Arc;

use rayon::prelude::*;

use crate::{Error, Result};

/// The threads that the library may use. Clones share them.
///
/// The library never touches rayon's global pool, and with one thread it starts none.
#[derive(Clone, Debug)]
pub struct Threads(Option<Arc<rayon::ThreadPool>>);

impl Threads {
    /// The largest thread count that [`Threads::new`] accepts.
    pub const MAX: usize = 1024;

    /// Starts `count` threads; 0 means one for each core, and 1 works on the caller's thread.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `count` is above [`Threads::MAX`] or the system refuses the threads.
    pub fn new(count: usize) -> Result<Self> {
        let count = match count {
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            1..=Self::MAX => count,
            _ => {
                return Err(Error::invalid(
                    "threads",
                    format!("is {count}, above the limit of {}", Self::MAX),
                ));
            }
        };
        if count == 1 {
            return Ok(Self::single());
        }
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(count)
            .thread_name(|index| format!("genseg-{index}"))
            .build()
            .map_err(|cause| {
                Error::invalid("threads", format!("is {count}, but they did not start: {cause}"))
            })?;
        Ok(Self(Some(Arc::new(pool))))
    }

    /// Works on the caller's thread alone.
    pub fn single() -> Self {
        Self(None)
    }

    /// How many threads work at once.
    pub fn count(&self) -> usize {
        self.0.as_ref().map_or(1, |pool| pool.current_num_threads())
    }

    /// Runs `work` inside the pool, so that the many parallel steps in it do not each wake the pool anew.
    pub fn enter<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match &self.0 {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    /// Runs two jobs, side by side if there are threads for it.
    pub fn join<A: Send, B: Send>(
        &self,
        a: impl FnOnce() -> A + Send,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        match &self.0 {
            Some(pool) => pool.join(a, b),
            None => (a(), b()),
        }
    }

    /// Applies `work` to each item in parallel, and returns the results in the items' order.
    pub fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        match &self.0 {
            Some(pool) => {
                let items: Vec<T> = items.into_iter().collect();
                pool.install(|| items.into_par_iter().map(&work).collect())
            }
            None => items.into_iter().map(work).collect(),
        }
    }

    /// Applies `work` to each item in parallel. Items are typically zipped `chunks_mut`.
    pub fn for_each<T: Send>(&self, items: impl IntoIterator<Item = T>, work: impl Fn(T) + Sync) {
        self.map(items, work);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_thread_works_on_the_callers_thread() {
        let caller = std::thread::current().id();
        let workers = Threads::new(1).unwrap().map(0..8, |_| std::thread::current().id());
        assert_eq!(workers, [caller; 8]);
    }

    #[test]
    fn results_keep_their_order() {
        let squares = Threads::new(3).unwrap().map(0..1000, |n| n * n);
        assert!(squares.iter().enumerate().all(|(n, &square)| square == n * n));
    }

    #[test]
    fn an_absurd_count_is_refused() {
        assert!(Threads::new(usize::MAX).unwrap_err().to_string().contains("limit"));
    }
}
