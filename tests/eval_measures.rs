//! The measures against cases worked by hand, and against their definitions taken a pixel at a time.

use std::ops::ControlFlow;

use genseg::eval::{Evaluator, ImageCounts, Measures, Protocol, Truth, boundary_map, even_thresholds};
use genseg::ndarray::{Array2, s};
use genseg::{Error, LabelMap, Run, Threads};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn labels(shape: (usize, usize), label: impl Fn(usize, usize) -> usize) -> LabelMap {
    LabelMap::from_labels(Array2::from_shape_fn(shape, |(y, x)| label(y, x) as u32).view())
}

/// A 300×400 image, whose tolerance is 3.75 pixels, cut into upright stripes.
fn stripes(starts: &[usize]) -> LabelMap {
    labels((300, 400), |_, x| starts.partition_point(|&start| start <= x))
}

fn evaluator(change: impl FnOnce(&mut Protocol)) -> Evaluator {
    let mut protocol = Protocol::default();
    change(&mut protocol);
    Evaluator::new(protocol).unwrap()
}

fn score(annotations: &[LabelMap], results: &[LabelMap]) -> ImageCounts {
    let truth = Truth::new(annotations).unwrap();
    evaluator(|_| {}).partitions(&truth, results, &Run::new(&Threads::single())).unwrap()
}

fn voronoi(shape: (usize, usize), cells: usize, random: &mut ChaCha8Rng) -> LabelMap {
    let sites: Vec<_> =
        (0..cells).map(|_| (random.random_range(0..shape.0), random.random_range(0..shape.1))).collect();
    let distance =
        |y: usize, x: usize, cell: usize| y.abs_diff(sites[cell].0).pow(2) + x.abs_diff(sites[cell].1).pow(2);
    labels(shape, |y, x| (0..cells).min_by_key(|&cell| distance(y, x, cell)).unwrap())
}

#[test]
fn one_region_against_two_halves() {
    let counts = score(&[stripes(&[200])], &[stripes(&[])]);
    let scores = counts.regions[0];
    assert_eq!((scores.fop.precision, scores.fop.recall, scores.covering), (1.0, 0.1, 0.5));
    assert!((scores.vi - 1.0).abs() < 1e-12 && (scores.pri - 59_999.0 / 119_999.0).abs() < 1e-12);
    assert_eq!((counts.boundary[0].total_human, counts.boundary[0].precision_recall().f()), (300, 0.0));
}

#[test]
fn a_copy_of_the_truth_is_perfect() {
    let map = [voronoi((40, 70), 9, &mut ChaCha8Rng::seed_from_u64(1))];
    let summary = evaluator(|_| {}).summarize(&[score(&map, &map)]).unwrap();
    assert_eq!(
        summary.scores().map(|score| (score.unwrap().ods * 1e9).round() / 1e9),
        [1.0, 1.0, 1.0, 1.0, 0.0]
    );
}

#[test]
fn a_single_pixel_has_finite_scores() {
    let map = [labels((1, 1), |_, _| 0)];
    let summary = evaluator(|_| {}).summarize(&[score(&map, &map)]).unwrap();
    assert_eq!(summary.scores().map(|score| score.unwrap().ods), [0.0, 1.0, 1.0, 1.0, 0.0]);
}

#[test]
fn boundaries_match_one_to_one_and_within_the_tolerance() {
    let matched = |annotations: &[&[usize]], result: &[usize]| {
        let annotations: Vec<_> = annotations.iter().map(|starts| stripes(starts)).collect();
        let counts = score(&annotations, &[stripes(result)]).boundary[0];
        (counts.matched_human, counts.matched_test)
    };
    assert_eq!(matched(&[&[100]], &[103]), (300, 300));
    assert_eq!(matched(&[&[100]], &[104]), (0, 0));
    assert_eq!(matched(&[&[100, 104]], &[102]), (300, 300));
    // More pairs come before shorter ones.
    assert_eq!(matched(&[&[100, 103]], &[103, 106]), (600, 600));
    // Each annotator takes the nearer line, which is the same one only in the first case.
    assert_eq!(matched(&[&[103], &[102]], &[100, 103]), (600, 300));
    assert_eq!(matched(&[&[103], &[101]], &[100, 103]), (600, 600));
}

#[test]
fn specks_in_the_last_percent_do_not_count_for_objects_and_parts() {
    let fop = |starts: &[usize]| score(&[stripes(&[200])], &[stripes(starts)]).regions[0].fop.precision;
    assert_eq!(fop(&[200, 397]), 1.0);
    assert_eq!(fop(&[200, 395]), 2.0 / 3.0);
    assert!((fop(&[200, 300]) - 1.2 / 3.0).abs() < 1e-12);
}

#[test]
fn covering_pri_and_vi_follow_their_definitions() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let [result, humans @ ..] = [7, 3, 5, 12].map(|cells| voronoi((13, 17), cells, &mut random));
    let (s, pixels) = (result.as_slice(), 13 * 17);
    let (mut covering, mut pri, mut vi) = (0.0, 0.0, 0.0);
    for g in humans.iter().map(LabelMap::as_slice) {
        let count = |test: &dyn Fn(usize) -> bool| (0..pixels).filter(|&q| test(q)).count() as f64;
        for p in 0..pixels {
            let jaccard =
                |label| count(&|q| g[q] == g[p] && s[q] == label) / count(&|q| g[q] == g[p] || s[q] == label);
            covering += (0..result.count() as u32).map(jaccard).fold(0.0, f64::max);
            pri += count(&|q| q != p && (g[q] == g[p]) == (s[q] == s[p])) / (pixels - 1) as f64;
            let both = count(&|q| g[q] == g[p] && s[q] == s[p]);
            vi -= (both / count(&|q| g[q] == g[p])).log2() + (both / count(&|q| s[q] == s[p])).log2();
        }
    }
    let found = score(&humans, &[result]).regions[0];
    for (found, sum) in [(found.covering, covering), (found.pri, pri), (found.vi, vi)] {
        assert!((found - sum / (3 * pixels) as f64).abs() < 1e-12, "{found}");
    }
}

/// The contour map whose cut at `k / 4` is `levels[k - 1]`.
fn contour_map(levels: &[LabelMap; 3]) -> Array2<f32> {
    let (height, width) = levels[0].size().shape();
    Array2::from_shape_fn((2 * height + 1, 2 * width + 1), |(row, column)| {
        let around = |at: usize, length: usize| [at.saturating_sub(1) / 2, (at / 2).min(length - 1)];
        let ([top, bottom], [left, right]) = (around(row, height), around(column, width));
        let is_split = |level: &&LabelMap| {
            let level = level.view();
            level.slice(s![top..=bottom, left..=right]).iter().any(|&label| label != level[[top, left]])
        };
        levels.iter().filter(is_split).count() as f32 * 0.3
    })
}

#[test]
fn a_contour_map_scores_as_its_cuts_do_on_any_threads() {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let humans = [6, 9].map(|cells| voronoi((90, 130), cells, &mut random));
    let levels = [13, 26, 78].map(|side| labels((90, 130), |y, x| y / side * 100 + (x + 5) / side));
    let (truth, ucm) = (Truth::new(&humans).unwrap(), contour_map(&levels));
    let expected = score(&humans, &levels);
    assert!(expected.boundary[0].matched_test > 0);
    let evaluator = evaluator(|protocol| protocol.thresholds = even_thresholds(3));
    let [one, three] = [1, 3].map(|count| {
        evaluator.contour_map(&truth, ucm.view(), &Run::new(&Threads::new(count).unwrap())).unwrap()
    });
    assert_eq!(one, three);
    assert_eq!(one.boundary, expected.boundary);
    for (a, b) in one.regions.iter().zip(&expected.regions) {
        let gaps = [a.fop.f() - b.fop.f(), a.covering - b.covering, a.pri - b.pri, a.vi - b.vi];
        assert!(gaps.iter().all(|gap| gap.abs() < 1e-12), "{a:?} and {b:?}");
    }
}

#[test]
fn a_strength_equal_to_the_threshold_is_a_boundary_but_joins_its_regions() {
    let halves = labels((8, 8), |_, x| x / 4);
    let ucm = contour_map(&[halves.clone(), labels((8, 8), |_, _| 0), labels((8, 8), |_, _| 0)]);
    let evaluator = evaluator(|protocol| protocol.thresholds = vec![0.29, 0.3, 0.31]);
    let counts = evaluator
        .contour_map(&Truth::new([halves]).unwrap(), ucm.view(), &Run::new(&Threads::single()))
        .unwrap();
    assert_eq!(Vec::from_iter(counts.boundary.iter().map(|counts| counts.total_test)), [8, 8, 0]);
    assert_eq!(Vec::from_iter(counts.regions.iter().map(|scores| scores.covering)), [1.0, 0.5, 0.5]);
}

#[test]
fn images_pick_their_own_threshold_for_ois_and_weigh_by_annotators() {
    let (halves, whole) = (stripes(&[200]), stripes(&[]));
    let results = [halves.clone(), whole.clone()];
    let images = [score(&[halves.clone(), halves.clone(), halves], &results), score(&[whole], &results)];
    let covering = evaluator(|_| {}).summarize(&images).unwrap().covering.unwrap();
    assert_eq!((covering.ods_threshold, covering.ods, covering.ois), (1.0, 0.875, 1.0));
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let halves = stripes(&[200]);
    let (truth, threads, all) = (Truth::new([halves.clone()]).unwrap(), Threads::single(), evaluator(|_| {}));
    let (run, mut edges) = (Run::new(&threads), boundary_map(&halves).mapv(f32::from));
    let stop = |_| ControlFlow::Break(());
    assert!(matches!(all.edge_map(&truth, edges.view(), &run.with_progress(&stop)), Err(Error::Cancelled)));

    let masked = labels((300, 400), |y, _| if y == 7 { LabelMap::NONE as usize } else { 0 });
    let regions = evaluator(|protocol| protocol.measures = Measures::REGIONS);
    let once = score(std::slice::from_ref(&halves), std::slice::from_ref(&halves));
    let twice = score(std::slice::from_ref(&halves), &[halves.clone(), halves.clone()]);
    let mut falling = Protocol::default();
    falling.thresholds.reverse();
    let over_limit = all.edge_map(&truth, edges.view(), &run.with_memory_limit(1000)).err();
    edges[[1, 2]] = f32::NAN;
    let errors = [
        (over_limit, "memory limit"),
        (all.edge_map(&truth, edges.view(), &run).err(), "NaN at [1, 2]"),
        (all.edge_map(&truth, edges.t(), &run).err(), "is 300×400, but must be 400×300"),
        (all.contour_map(&truth, edges.view(), &run).err(), "must be 801×601"),
        (regions.edge_map(&truth, edges.view(), &run).err(), "leaves out F_b"),
        (all.partitions(&truth, &[masked], &run).err(), "without a region"),
        (all.partitions(&truth, &[], &run).err(), "is empty"),
        (all.summarize(&[]).err(), "is empty"),
        (all.summarize(&[once, twice]).err(), "number 1 differs"),
        (Truth::new([]).err(), "is empty"),
        (Truth::new([halves, labels((2, 2), |_, _| 0)]).err(), "is 2×2"),
        (Evaluator::new(falling).err(), "rising"),
    ];
    for (error, cause) in errors {
        let message = error.expect(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
}
