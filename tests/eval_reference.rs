//! Agreement with the official results for gPb-UCM. `GENSEG_DATA` names the data folder.
#![cfg(feature = "io")]

use std::path::{Path, PathBuf};

use genseg::eval::{
    BoundaryCounts, Evaluator, Protocol, Report, ResultOptions, Score, Summary, even_thresholds,
};
use genseg::{Run, Threads};

fn data(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("GENSEG_DATA").expect("GENSEG_DATA names the data folder")).join(path)
}

fn score(results: &str, thresholds: usize, threads: usize) -> Report {
    let (mut protocol, mut options) = (Protocol::default(), ResultOptions::default());
    protocol.thresholds = even_thresholds(thresholds);
    options.subset = true;
    let (truth, threads) = (data("bsds500/groundTruth/test"), Threads::new(threads).unwrap());
    Evaluator::new(protocol).unwrap().folder(&data(results), &truth, &options, &Run::new(&threads)).unwrap()
}

/// The largest difference, which is NaN if any is.
fn gap(found: &[f64], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}

#[test]
#[ignore = "needs the data"]
fn twenty_images_match_the_official_figures_at_99_thresholds() {
    let report = score("gpb-reference/ucm2", 99, 2);
    let mut official = vec![Vec::new(); 99];
    let mut fop_gaps = Vec::new();
    for line in csv::Reader::from_path(data("gpb-reference/expected.csv")).unwrap().deserialize() {
        let (image, threshold, precision, recall, matched_human, total_human, matched_test, total_test): (
            String,
            f64,
            f64,
            f64,
            u64,
            u64,
            u64,
            u64,
        ) = line.unwrap();
        let index = (threshold * 100.0).round() as usize - 1;
        let row = report.images().iter().find(|(name, _)| *name == image).unwrap().1.rows[index];
        let (counts, fop) = (row.boundary.unwrap(), row.regions.unwrap().fop);
        assert_eq!(
            (counts.total_human, counts.total_test),
            (total_human, total_test),
            "{image} at {threshold}"
        );
        let fop_gap = gap(&[fop.precision, fop.recall], &[precision, recall]);
        assert!(fop_gap <= 2e-6, "{image} at {threshold}: {fop:?}, not {precision} and {recall}");
        fop_gaps.push(fop_gap);
        official[index].push(BoundaryCounts { matched_human, total_human, matched_test, total_test });
    }
    assert_eq!(fop_gaps.len(), 20 * 99);

    let f = |counts: BoundaryCounts| counts.precision_recall().f();
    let found: Vec<_> = report.summary().rows.iter().map(|row| f(row.boundary.unwrap())).collect();
    let expected: Vec<_> = official.into_iter().map(|images| f(images.into_iter().sum())).collect();
    let fb_gap = gap(&found, &expected);
    println!("largest gaps: F_op {:.1e}, pooled F_b {fb_gap:.1e}", fop_gaps.into_iter().fold(0.0, f64::max));
    assert!(fb_gap <= 1e-3);
}

/// Compares `rows` with one of the example's files.
fn check(file: &str, tolerance: f64, rows: impl IntoIterator<Item = Vec<f64>>) {
    check_columns(file, |_| true, tolerance, rows);
}

fn check_columns(
    file: &str,
    wanted: fn(usize) -> bool,
    tolerance: f64,
    rows: impl IntoIterator<Item = Vec<f64>>,
) {
    let text = std::fs::read_to_string(data("gpb-reference/five-images/expected").join(file)).unwrap();
    let rows: Vec<_> = rows.into_iter().collect();
    assert_eq!(rows.len(), text.lines().count(), "{file}");
    let mut largest = 0.0f64;
    for (found, line) in rows.iter().zip(text.lines()) {
        let expected: Vec<f64> = line
            .split_whitespace()
            .enumerate()
            .filter(|&(column, _)| wanted(column))
            .map(|(_, number)| number.parse().unwrap())
            .collect();
        let gap = gap(found, &expected);
        assert!(gap <= tolerance, "{file}: {found:?}, not {expected:?}");
        largest = largest.max(gap);
    }
    println!("largest gap in {file}: {largest:.1e}");
}

#[test]
#[ignore = "needs the data"]
fn the_five_image_example_matches_its_summary_files() {
    let report = score("gpb-reference/five-images/ucm2", 5, 2);
    let summary = report.summary();
    let [fb, _, covering, pri, vi] = summary.scores().map(Option::unwrap);
    let (ods, ois) = (fb.ods_point.unwrap(), fb.ois_point.unwrap());
    let boundary = [ods.recall, ods.precision, fb.ods, ois.recall, ois.precision, fb.ois, fb.ap.unwrap()];
    check("eval_bdry.txt", 1e-3, [[&[fb.ods_threshold], &boundary[..]].concat()]);
    check(
        "eval_cover.txt",
        1e-5,
        [vec![covering.ods_threshold, covering.ods, covering.ois, covering.best.unwrap()]],
    );
    check(
        "eval_RI_VOI.txt",
        1e-5,
        [vec![pri.ods_threshold, pri.ods, pri.ois, vi.ods_threshold, vi.ods, vi.ois]],
    );

    let rows = || {
        summary
            .rows
            .iter()
            .map(|row| (row.threshold, row.boundary.unwrap().precision_recall(), row.regions.unwrap()))
    };
    check("eval_bdry_thr.txt", 1e-3, rows().map(|(at, fb, _)| vec![at, fb.recall, fb.precision, fb.f()]));
    check("eval_cover_th.txt", 1e-5, rows().map(|(at, _, regions)| vec![at, regions.covering]));
    check("eval_RI_VOI_thr.txt", 1e-5, rows().map(|(at, _, regions)| vec![at, regions.pri, regions.vi]));

    // Each image's best threshold and its score there.
    let best = |measure: fn(&Summary) -> Option<Score>| {
        report
            .images()
            .iter()
            .filter_map(move |(_, image)| measure(image))
            .map(|best| vec![best.ods_threshold, best.ods])
    };
    check_columns("eval_cover_img.txt", |column| matches!(column, 1 | 2), 1e-5, best(|image| image.covering));
    check_columns("eval_bdry_img.txt", |column| matches!(column, 1 | 4), 1e-3, best(|image| image.fb));
}

#[test]
#[ignore = "needs the data"]
fn real_scores_do_not_depend_on_the_thread_count() {
    let [one, three] = [1, 3].map(|threads| score("gpb-reference/five-images/ucm2", 20, threads));
    assert_eq!(one.images(), three.images());
}
