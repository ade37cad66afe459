//! What the CRF refuses and how it says so; the memory limit; progress and cancellation.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;

use genseg::crf::{Compatibility, DenseCrf, Grid, Kernel, Unary};
use genseg::ndarray::{Array2, Array3, arr0, s};
use genseg::{Error, Result, Run, Size, Threads};

use crate::{image_grid, scene};

const HEIGHT: usize = 150;
const WIDTH: usize = 200;

fn grid() -> Grid {
    Grid::image(Size::new(WIDTH, HEIGHT))
}

/// `usual` everywhere but at `[140, 170, 1]`, which lies in the last tile.
fn with_one(usual: f32, odd: f32) -> Array3<f32> {
    Array3::from_shape_fn((HEIGHT, WIDTH, 3), |at| if at == (140, 170, 1) { odd } else { usual })
}

#[track_caller]
fn assert_invalid<T>(result: Result<T>, start: &str) {
    match result {
        Err(error @ Error::Invalid { .. }) => assert!(error.to_string().starts_with(start), "{error}"),
        other => panic!("{:?} in place of {start}", other.map(drop)),
    }
}

#[track_caller]
fn refuses_kernel(grid: Grid, kernel: Kernel<'_>, start: &str) {
    assert_invalid(DenseCrf::new(grid, &[kernel], &Run::new(&Threads::new(2).unwrap())), start);
}

/// By every way into inference.
#[track_caller]
fn refuses_unary(compatibility: Compatibility, unary: Unary<'_>, start: &str) {
    let threads = Threads::new(2).unwrap();
    let run = Run::new(&threads);
    let crf = DenseCrf::new(grid(), &[Kernel::spatial(3.0).with_compatibility(compatibility)], &run).unwrap();
    for iterations in [0, 2] {
        assert_invalid(crf.labels(&unary, iterations, &run), start);
        assert_invalid(crf.marginals(&unary, iterations, &run), start);
    }
    assert_invalid(crf.start(unary, &run), start);
}

#[test]
fn bad_sigmas_and_weights_are_named() {
    let guide = with_one(0.0, 0.0);
    let bilateral = |sigma: f32| Kernel::bilateral(3.0, guide.view(), [1.0, sigma, 1.0]);
    for bad in [0.0, -2.0, f32::NAN, f32::INFINITY] {
        refuses_kernel(
            grid(),
            Kernel::spatial(bad),
            &format!("`spatial_sigmas` is {bad}, but must be positive"),
        );
        refuses_kernel(grid(), bilateral(bad), &format!("`guide_sigmas` is {bad}"));
        refuses_kernel(grid(), Kernel::features(guide.view(), bad), &format!("`sigmas` is {bad}"));
        refuses_kernel(
            Grid::volume([2; 3], [1.0, bad, 1.0]),
            Kernel::spatial(1.0),
            &format!("`spacing` is {bad}"),
        );
    }
    refuses_kernel(grid(), Kernel::spatial([1.0; 3]), "`spatial_sigmas` has 3 values, but must have 1 or 2");
    refuses_kernel(grid(), Kernel::spatial(1e-4), "`spatial_sigmas` is 0.0001, so axis 0 spans over");
    refuses_kernel(Grid::points(5), Kernel::spatial(1.0), "`spatial_sigmas` needs an image or a volume");
    refuses_kernel(grid(), Kernel::spatial(1.0).with_weight(f32::NAN), "`weight` is NaN");
    refuses_kernel(grid(), Kernel::spatial(1.0).with_weight(-2e6), "`weight` is -2000000");
    let with = |compatibility| Kernel::spatial(1.0).with_compatibility(compatibility);
    refuses_kernel(
        grid(),
        with(Compatibility::PerLabel(vec![1.0, f32::NAN])),
        "`compatibility` is NaN at [1]",
    );
    refuses_kernel(
        grid(),
        with(Compatibility::Matrix(Array2::zeros((2, 3)))),
        "`compatibility` has shape [2, 3]",
    );
}

#[test]
fn a_bad_feature_is_named_with_its_pixel() {
    for (bad, why) in
        [(f32::NAN, ", but must be finite"), (f32::INFINITY, ", but"), (-3e5, ": more than 250000")]
    {
        let (guide, rest) = (with_one(0.0, bad), format!("is {bad} at [140, 170], channel 1{why}"));
        refuses_kernel(grid(), Kernel::bilateral(9.0, guide.view(), 1.0), &format!("`guide` {rest}"));
        refuses_kernel(grid(), Kernel::features(guide.view(), 1.0), &format!("`features` {rest}"));
    }
}

#[test]
fn a_bad_unary_value_is_named_with_its_pixel() {
    let refuses = |unary: Unary<'_>, start: &str| refuses_unary(Compatibility::Potts, unary, start);
    let nan = with_one(0.5, f32::NAN);
    refuses(Unary::probabilities(nan.view()), "`probabilities` is NaN at [140, 170], label 1");
    refuses(Unary::energies(nan.view()), "`energies` is NaN at [140, 170], label 1");
    refuses(Unary::logits(nan.slice(s![.., ..;-1, 1..])), "`logits` is NaN at [140, 29], label 0");
    refuses(Unary::foreground(nan.slice(s![.., .., 1])), "`foreground` is NaN at [140, 170], but");
    refuses(Unary::probabilities(with_one(0.5, 255.0).view()), "`probabilities` is 255 at [140, 170]");
    refuses(Unary::probabilities(with_one(0.5, -0.1).view()), "`probabilities` is -0.1 at [140, 170]");
    refuses(Unary::energies(with_one(0.5, f32::NEG_INFINITY).view()), "`energies` is -inf at [140, 170]");
    let mut infinite = with_one(0.5, f32::INFINITY);
    refuses(Unary::logits(infinite.view()), "`logits` is inf at [140, 170]");
    infinite.slice_mut(s![7, 9, ..]).fill(f32::INFINITY);
    refuses(Unary::energies(infinite.view()), "`energies` is inf for every label at [7, 9]");

    let labels = with_one(0.0, 255.0).slice(s![.., .., 1]).mapv(|label| label as u32);
    refuses(Unary::labels(labels.view(), 3, 0.7, None), "`labels` is 255 at [140, 170], but must be below 3");
    for bad in [0.0, 1.5, f32::NAN] {
        refuses(Unary::labels(labels.view(), 3, bad, Some(255)), &format!("`confidence` is {bad}"));
    }
    refuses(Unary::labels(labels.view(), 0, 0.7, Some(255)), "`label_count` gives 0 labels");
    refuses(Unary::labels(labels.view(), usize::MAX, 0.7, Some(255)), "`label_count` gives");
}

#[test]
fn wrong_shapes_are_named() {
    let zeros = |shape: (usize, usize, usize)| Array3::<f32>::zeros(shape);
    let refuses =
        |shape, start| refuses_unary(Compatibility::Potts, Unary::logits(zeros(shape).view()), start);
    refuses((HEIGHT, WIDTH, 0), "`logits` has shape [150, 200, 0], but its last axis must not be empty");
    refuses((WIDTH, HEIGHT, 2), "`logits` has shape [200, 150, 2], but must be [150, 200] followed by");
    refuses(
        (2, HEIGHT, WIDTH),
        "`logits` has shape [2, 150, 200], but must be [150, 200] followed by an axis of labels; its first axis belongs last",
    );
    for compatibility in [Compatibility::PerLabel(vec![1.0; 2]), Compatibility::Matrix(Array2::eye(2))] {
        let start = "`compatibility` is for 2 labels, but the unary has 3";
        refuses_unary(compatibility, Unary::logits(with_one(0.0, 0.0).view()), start);
    }
    let refuses =
        |shape, start| refuses_kernel(grid(), Kernel::bilateral(9.0, zeros(shape).view(), 1.0), start);
    refuses((HEIGHT, 9, 3), "`guide` has shape [150, 9, 3]");
    refuses((HEIGHT, WIDTH, 0), "`guide` has shape [150, 200, 0]");
    refuses((HEIGHT, WIDTH, 255), "`guide` has 255 channels, above the limit of 254");
    for grid in [Grid::points(0), Grid::image(Size::new(0, 5)), Grid::volume([usize::MAX; 3], [1.0; 3])] {
        refuses_kernel(grid, Kernel::spatial(1.0), "`grid` has shape");
    }
}

#[test]
fn work_above_the_memory_limit_is_refused() {
    let threads = Threads::single();
    let run = Run::new(&threads);
    let refused = |result: Result<()>| matches!(result, Err(Error::MemoryLimit { .. }));
    let build = |grid, sigma: f32, run: &Run<'_>| DenseCrf::new(grid, &[Kernel::spatial(sigma)], run);
    assert!(refused(build(Grid::image(Size::new(40_000, 40_000)), 3.0, &run).map(drop)));

    // A small sigma gives each pixel vertices of its own, which shows only while they are made.
    let tight = run.with_memory_limit(4 << 20);
    assert!(refused(build(grid(), 0.1, &tight).map(drop)));
    let (crf, zero) = (build(grid(), 30.0, &tight).unwrap(), arr0(0.0));
    let unary = |labels| Unary::logits(zero.broadcast((HEIGHT, WIDTH, labels)).unwrap());
    assert!(crf.labels(&unary(50), 1, &tight).is_ok());
    assert!(refused(crf.marginals(&unary(50), 1, &tight).map(drop)));
    assert!(refused(crf.start(unary(50), &tight).unwrap().marginals(&tight).map(drop)));
    assert!(refused(crf.labels(&unary(Unary::MAX_LABELS), 1, &run).map(drop)));
}

#[test]
fn progress_rises_to_one_and_any_report_can_cancel() {
    let (photo, energies) = scene(HEIGHT, WIDTH, 2);
    let threads = Threads::new(2).unwrap();
    let refine = |report: &dyn Fn(f32) -> ControlFlow<()>| {
        let run = Run::new(&threads).with_progress(report);
        let crf = DenseCrf::new(image_grid(&photo), &Kernel::defaults(photo.view()), &run.part(0.0, 0.5))?;
        crf.labels(&Unary::energies(energies.view()), 3, &run.part(0.5, 1.0))
    };
    let seen = RefCell::new(Vec::new());
    refine(&|done| {
        seen.borrow_mut().push(done);
        ControlFlow::Continue(())
    })
    .unwrap();
    let seen = seen.into_inner();
    assert!(seen.len() > 5 && seen.iter().is_sorted() && seen.last() == Some(&1.0), "{seen:?}");
    for last in 1..=seen.len() {
        let calls = Cell::new(0);
        let result = refine(&|_| {
            calls.set(calls.get() + 1);
            if calls.get() < last { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        assert!(matches!(result, Err(Error::Cancelled)) && calls.get() == last, "report {last}");
    }
}
