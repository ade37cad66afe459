//! Times the five measures on the 20 reference images against pyEdgeEval's boundary matching.

mod common;

#[cfg(not(feature = "io"))]
fn main() {
    panic!("this benchmark reads files, so it needs the feature `io`");
}

#[cfg(feature = "io")]
fn main() {
    use common::{data, median_ms, peer};
    use genseg::eval::{Evaluator, Measures, Protocol, ResultOptions};
    use genseg::{Run, Threads};

    let (results, truth) = (data("gpb-reference/ucm2"), data("bsds500/groundTruth/test"));
    let score = |measures, threads| {
        let (mut protocol, mut options) = (Protocol::default(), ResultOptions::default());
        (protocol.measures, options.subset) = (measures, true);
        let threads = Threads::new(threads).unwrap();
        Evaluator::new(protocol).unwrap().folder(&results, &truth, &options, &Run::new(&threads)).unwrap()
    };
    let report = score(Measures::ALL, 2);
    let (images, thresholds) = (report.images(), report.summary().rows.len());

    // The peer is too slow for everything, so it gets each threshold once, on the images in turn.
    let cases =
        || (0..thresholds).zip(images.iter().cycle()).map(|(index, (stem, image))| (stem, image.rows[index]));
    let arguments = cases()
        .flat_map(|(stem, row)| [results.join(format!("{stem}.mat")), row.threshold.to_string().into()]);
    let matched: Vec<(f64, u64, u64)> =
        peer("eval_pyedgeeval.py", std::iter::once(truth.clone()).chain(arguments));
    let peer_ms = matched.iter().map(|case| case.0).sum::<f64>() / matched.len() as f64;

    println!("| Scorer | Threads | ms per image and threshold | 200 images, 99 thresholds | Speed-up |");
    println!("|---|---|---|---|---|");
    let row = |name: &str, threads: usize, ms: f64| {
        println!(
            "| {name} | {threads} | {ms:.2} | {:.0} s | {:.0}× |",
            ms * 200.0 * 99.0 / 1e3,
            peer_ms / ms
        );
    };
    row("pyEdgeEval, boundary matching alone", 1, peer_ms);
    for (name, measures, threads) in [
        ("genseg, all five measures", Measures::ALL, 2),
        ("genseg, all five measures", Measures::ALL, 1),
        ("genseg, the four region measures", Measures::REGIONS, 2),
    ] {
        row(name, threads, median_ms(3, || score(measures, threads)) / (images.len() * thresholds) as f64);
    }

    let ours: genseg::eval::BoundaryCounts = cases().filter_map(|(_, row)| row.boundary).sum();
    let (human, test) = matched.iter().fold((0, 0), |sum, case| (sum.0 + case.1, sum.1 + case.2));
    let theirs = genseg::eval::BoundaryCounts { matched_human: human, matched_test: test, ..ours };
    let [ours, theirs] = [ours, theirs].map(|counts| counts.precision_recall().f());
    println!("\nF_b pooled over the peer's cases: genseg {ours:.4}, pyEdgeEval {theirs:.4}.");
}
