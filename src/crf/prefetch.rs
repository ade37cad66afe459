use ndarray::ArrayView2;

/// The values in a cache line.
const LINE: usize = 16;

/// Asks the processor for the next strip's unary, little by little, so that waiting for memory overlaps with the
/// work on this strip. Strips lie too far apart for the processor to foresee them.
pub(super) struct Prefetch {
    /// The start of the current run of consecutive values. It is never dereferenced.
    run: *const f32,
    run_lines: usize,
    run_stride: isize,
    /// The next line in the current run.
    line: usize,
    lines_left: usize,
    lines_per_step: usize,
}

impl Prefetch {
    /// Covers `[point, label]` values in `steps`, if their labels or their points are consecutive.
    pub fn new(values: ArrayView2<'_, f32>, steps: usize) -> Self {
        let (runs, run_len) = match values.strides() {
            _ if values.is_standard_layout() => (1, values.len()),
            [1, _] => (values.ncols(), values.nrows()),
            _ => (0, 0),
        };
        // A run need not start on a line.
        let run_lines = run_len.div_ceil(LINE) + 1;
        let lines_left = runs * run_lines;
        let (run, run_stride) = (values.as_ptr(), values.strides()[1]);
        Self { run, run_lines, run_stride, line: 0, lines_left, lines_per_step: lines_left.div_ceil(steps) }
    }

    pub fn step(&mut self) {
        let lines = self.lines_per_step.min(self.lines_left);
        self.lines_left -= lines;
        for _ in 0..lines {
            prefetch(self.run.wrapping_add(self.line * LINE));
            self.line += 1;
            if self.line == self.run_lines {
                (self.run, self.line) = (self.run.wrapping_offset(self.run_stride), 0);
            }
        }
    }
}

/// Asks for the cache line of `place`, which may be any address.
#[inline(always)]
#[cfg_attr(
    not(target_arch = "x86_64"),
    expect(unused_variables, reason = "others have no stable way to ask")
)]
pub(super) fn prefetch<T>(place: *const T) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(place.cast());
    }
}
