//! Output buffers: filled in parallel, and reused so that the system need not map their pages again.
#![allow(unsafe_code, reason = "each job clears its own part of a buffer, while that part is in its cache")]

use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Mutex;

use crate::Threads;

/// The values in a cache line, and in the widest vector.
pub(super) const LINE: usize = 16;
/// Values that one job should touch, so that they stay in a core's own cache.
pub(super) const JOB_VALUES: usize = 1 << 15;
/// The allocator is quick for fewer values than this.
const SMALL: usize = 1 << 12;
/// The most values in a vector that is kept for reuse, and in all of them unless some are large: 64 MB.
const KEPT_VALUES: usize = 1 << 24;
/// A network has about so many of its largest maps at once.
const KEPT_LARGE: usize = 5;

/// Empty vectors, the most recently used last. It is only ever tried, never waited for, so a forked child cannot hang.
static SPARE: Mutex<Vec<Vec<f32>>> = Mutex::new(Vec::new());

/// Offers the memory of a vector that is no longer needed to later kernels.
pub(crate) fn recycle(mut values: Vec<f32>) {
    if (SMALL..=KEPT_VALUES).contains(&values.capacity())
        && let Ok(mut spare) = SPARE.try_lock()
    {
        values.clear();
        spare.push(values);
        let mut kept: usize = spare.iter().map(Vec::capacity).sum();
        let largest = spare.iter().map(Vec::capacity).max().unwrap_or(0);
        while kept > KEPT_VALUES.max(KEPT_LARGE * largest) {
            kept -= spare.remove(0).capacity();
        }
    }
}

/// An empty vector with room for `len` values. A spare one serves even if it is a few times too large, since a
/// first pass would otherwise map new pages for nearly every size of map.
fn with_capacity(len: usize) -> Vec<f32> {
    if len >= SMALL
        && let Ok(mut spare) = SPARE.try_lock()
    {
        let fitting =
            (0..spare.len()).rev().filter(|&index| (len..=4 * len).contains(&spare[index].capacity()));
        if let Some(tightest) = fitting.min_by_key(|&index| spare[index].capacity()) {
            return spare.remove(tightest);
        }
    }
    Vec::with_capacity(len)
}

/// Cuts `items` into jobs of whole `unit`s: of equal size, of about `most` items at most, and as many for each thread.
pub(super) fn split(items: Range<usize>, unit: usize, most: usize, threads: &Threads) -> Vec<Range<usize>> {
    let units = items.len().div_ceil(unit);
    let jobs = units.div_ceil(most.div_ceil(unit).max(1)).next_multiple_of(threads.count()).min(units);
    let boundary = |job: usize| items.end.min(items.start + job * units / jobs * unit);
    (0..jobs).map(|job| boundary(job)..boundary(job + 1)).collect()
}

/// Computes some items, given their numbers and their values as zeros.
type Work<'a, T = f32> = &'a (dyn Fn(Range<usize>, &mut [T]) + Sync);

/// Builds a vector of items of `item_len` values each. The `jobs` are consecutive ranges of them, from 0 on.
pub(super) fn fill(jobs: Vec<Range<usize>>, item_len: usize, threads: &Threads, work: Work<'_>) -> Vec<f32> {
    let len = jobs.iter().map(|job| job.len() * item_len).sum();
    let mut values = with_capacity(len);
    in_parts(&mut values.spare_capacity_mut()[..len], &jobs, item_len, threads, &|job, part| {
        // This is faster than leaving old values in place, as it brings the part into the cache.
        part.fill(MaybeUninit::new(0.0));
        // SAFETY: the line above initialised the part.
        work(job, unsafe { part.assume_init_mut() });
    });
    // SAFETY: the parts cover `len` values, and every job has run.
    unsafe { values.set_len(len) };
    values
}

/// Runs each job on its part of `values`. Halving down to single jobs lets an idle thread take over any that is left.
fn in_parts<T: Send>(
    values: &mut [T],
    jobs: &[Range<usize>],
    item_len: usize,
    threads: &Threads,
    work: Work<'_, T>,
) {
    match jobs {
        [] => {}
        [job] => work(job.clone(), values),
        _ => {
            let (early, late) = jobs.split_at(jobs.len() / 2);
            let (first, second) = values.split_at_mut((late[0].start - early[0].start) * item_len);
            threads.join(
                || in_parts(first, early, item_len, threads, work),
                || in_parts(second, late, item_len, threads, work),
            );
        }
    }
}

/// [`fill`], for work that is light next to the cost of moving its values.
pub(crate) fn fill_light(items: usize, item_len: usize, threads: &Threads, work: Work<'_>) -> Vec<f32> {
    let unit = (SMALL / item_len).max(1);
    fill(split(0..items, unit, JOB_VALUES / item_len, threads), item_len, threads, work)
}

/// Adds up `len` values over `items`, which `work` adds to the sums it is given. The items are grouped by `least`
/// and their number alone, so that rounding does not depend on the threads.
pub(super) fn sum_over(
    items: usize,
    least: usize,
    len: usize,
    threads: &Threads,
    work: Work<'_>,
) -> Vec<f32> {
    let groups = 1 << (items / least.max(1)).clamp(1, 16).ilog2();
    let partial = fill(pieces(0..groups, 1).collect(), len, threads, &|group, sums| {
        work(group.start * items / groups..group.end * items / groups, sums);
    });
    let total = fill_light(len, 1, threads, &|range, total| {
        for sums in partial.chunks_exact(len) {
            total.iter_mut().zip(&sums[range.clone()]).for_each(|(total, sum)| *total += sum);
        }
    });
    recycle(partial);
    total
}

/// Consecutive pieces of `range`, each of `most` items but for the last.
pub(super) fn pieces(range: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
    let (end, most) = (range.end, most.max(1));
    range.step_by(most).map(move |start| start..end.min(start + most))
}

/// Values that start on a cache line, where vectors load twice as fast.
#[derive(Default)]
pub(super) struct Aligned {
    values: Vec<f32>,
    start: usize,
}

impl Aligned {
    pub(super) fn zeros(len: usize) -> Self {
        let mut values = with_capacity(len + LINE);
        let start = (values.as_ptr().addr() / size_of::<f32>()).wrapping_neg() % LINE;
        values.resize(start + len, 0.0);
        Self { values, start }
    }
}

impl Drop for Aligned {
    fn drop(&mut self) {
        recycle(std::mem::take(&mut self.values));
    }
}

impl Deref for Aligned {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.values[self.start..]
    }
}

impl DerefMut for Aligned {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.values[self.start..]
    }
}

/// A job's working space: aligned, holding arbitrary values, and kept for the thread's next job.
pub(super) struct Scratch {
    space: Aligned,
    len: usize,
}

thread_local! {
    static IDLE: RefCell<Vec<Aligned>> = const { RefCell::new(Vec::new()) };
}

impl Scratch {
    pub(super) fn new(len: usize) -> Self {
        let idle = IDLE.try_with(|idle| idle.borrow_mut().pop()).ok().flatten();
        Self { space: idle.filter(|idle| idle.len() >= len).unwrap_or_else(|| Aligned::zeros(len)), len }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A thread that is ending has nowhere to keep the space, and frees it.
        _ = IDLE.try_with(|idle| idle.borrow_mut().push(std::mem::take(&mut self.space)));
    }
}

impl Deref for Scratch {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.space[..self.len]
    }
}

impl DerefMut for Scratch {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.space[..self.len]
    }
}
