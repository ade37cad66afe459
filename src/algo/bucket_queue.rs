//! The ring of buckets on which Dijkstra's algorithm takes linear time.

/// More than twice the dearest geodesic step, which is the most that a path can fall behind another in one step.
const BUCKETS: usize = 2048;

/// A priority queue for keys that lie less than [`BUCKETS`] above the last one taken out.
pub(super) struct Queue<T> {
    buckets: Vec<Vec<T>>,
    key: u32,
    len: usize,
}

impl<T: Clone> Queue<T> {
    pub(super) fn new() -> Self {
        Self { buckets: vec![Vec::new(); BUCKETS], key: 0, len: 0 }
    }

    #[inline]
    pub(super) fn push(&mut self, key: u32, item: T) {
        debug_assert!(((key - self.key) as usize) < BUCKETS);
        self.buckets[key as usize % BUCKETS].push(item);
        self.len += 1;
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<(u32, T)> {
        self.len = self.len.checked_sub(1)?;
        loop {
            match self.buckets[self.key as usize % BUCKETS].pop() {
                Some(item) => return Some((self.key, item)),
                None => self.key += 1,
            }
        }
    }
}
