//! The segmenter, behind a stand-in network that sees nothing but colour.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use genseg::export::polygons;
use genseg::ndarray::{Array2, Array3, s};
use genseg::segmenter::{Granularity, Input, Method, Network, Segmenter, SegmenterParams};
use genseg::{
    Embedding, Error, ImageView, LabelMap, Layout, Representation, Result, Run, Samples, Size, Threads,
};

const METHODS: [Method; 3] = [Method::Hierarchy, Method::Dgs, Method::DgsUnary];
const COLOURS: [[u8; 3]; 3] = [[30, 60, 200], [220, 40, 40], [60, 230, 90]];
/// Keeps the working size, and so the tests, small.
const DETAIL: f32 = 0.3;

/// Whether the pixel at `x` and `y` is inside.
type Shape<'a> = &'a dyn Fn(usize, usize) -> bool;

/// Records the length of each batch, and refuses those above `capacity`.
struct ColourNetwork {
    batches: Mutex<Vec<usize>>,
    capacity: usize,
}

impl Network for ColourNetwork {
    fn represent_batch(&self, images: &[ImageView<'_>], _: &Run<'_>) -> Result<Vec<Representation>> {
        assert!(images.iter().all(|image| image.size() == images[0].size()));
        self.batches.lock().unwrap().push(images.len());
        if images.len() > self.capacity {
            return Err(Error::OutOfMemory("the batch is too large".into()));
        }
        images.iter().map(|image| represent(&image.to_rgb8()?.mapv(f32::from))).collect()
    }

    fn batch_size(&self) -> usize {
        4
    }
}

fn represent(rgb: &Array3<f32>) -> Result<Representation> {
    let (height, width, _) = rgb.dim();
    let edges = Array2::from_shape_fn((height, width), |(y, x)| {
        let (below, right) = ((y + 1).min(height - 1), (x + 1).min(width - 1));
        let contrast = |c| {
            (rgb[[y, x, c]] - rgb[[below, right, c]]).abs() + (rgb[[below, x, c]] - rgb[[y, right, c]]).abs()
        };
        ((0..3).map(contrast).sum::<f32>() / 400.0).min(1.0)
    });
    let distance = Array2::from_shape_fn((height, width), |(y, x)| {
        let window = |reach| {
            edges.slice(s![
                y.saturating_sub(reach)..(y + reach + 1).min(height),
                x.saturating_sub(reach)..(x + reach + 1).min(width)
            ])
        };
        (0..10).take_while(|&reach| window(reach).iter().all(|&edge| edge < 0.3)).count() as f32
    });
    Representation::new(Embedding::new(rgb / 40.0, 1)?, distance, edges)
}

fn network(capacity: usize) -> Arc<ColourNetwork> {
    Arc::new(ColourNetwork { batches: Mutex::default(), capacity })
}

fn params(method: Method) -> SegmenterParams {
    let mut params = SegmenterParams::default();
    (params.method, params.detail) = (method, DETAIL);
    params
}

fn segmenter(method: Method) -> Segmenter {
    Segmenter::new(network(4), params(method)).unwrap()
}

/// A disc in front of a slanted horizon.
struct Picture {
    truth: Array2<u32>,
    rgb: Vec<u8>,
}

impl Picture {
    fn new(width: usize, height: usize) -> Self {
        let truth = Array2::from_shape_fn((height, width), |(y, x)| {
            let (x, y) = ((x as f32 + 0.5) / width as f32, (y as f32 + 0.5) / height as f32);
            if (x - 0.4).hypot(y - 0.5) < 0.25 { 1 } else { 2 * u32::from(y > 0.5 + 0.2 * x) }
        });
        Self { rgb: truth.iter().flat_map(|&region| COLOURS[region as usize]).collect(), truth }
    }

    fn view(&self) -> ImageView<'_> {
        ImageView::rgb(&self.rgb, Size::new(self.truth.ncols(), self.truth.nrows())).unwrap()
    }
}

fn segment<'a>(segmenter: &Segmenter, input: impl Into<Input<'a>>) -> LabelMap {
    let labels = segmenter.segment(input, Granularity::default(), &Run::new(&Threads::single())).unwrap();
    assert_valid(&labels);
    labels
}

fn assert_valid(labels: &LabelMap) {
    assert_eq!(*labels, LabelMap::from_labels(labels.view()), "labels are 0..n in reading order");
    assert!(polygons(labels).iter().all(|pieces| pieces.len() == 1), "regions are connected");
}

/// The share of pixels that lie outside the true region which their region overlaps most.
fn error(labels: &LabelMap, truth: &Array2<u32>) -> f64 {
    let mut overlaps = vec![[0; 3]; labels.count()];
    labels
        .view()
        .iter()
        .zip(truth)
        .for_each(|(&label, &region)| overlaps[label as usize][region as usize] += 1);
    1.0 - overlaps.iter().map(|overlap| overlap.iter().max().unwrap()).sum::<usize>() as f64
        / truth.len() as f64
}

#[test]
fn every_size_of_a_picture_gives_its_regions() {
    for method in METHODS {
        for (width, height, allowed) in
            [(60, 40, 0.02), (144, 96, 0.02), (401, 267, 0.003), (1500, 1000, 0.002)]
        {
            let picture = Picture::new(width, height);
            let labels = segment(&segmenter(method), picture.view());
            let error = error(&labels, &picture.truth);
            assert!(
                labels.count() == 3 && error < allowed,
                "{method} at {width}: {} regions, {error}",
                labels.count()
            );
        }
    }
}

#[test]
fn tiny_thin_and_flat_images_give_complete_maps() {
    for method in METHODS {
        for (width, height) in [(1, 1), (1, 2), (1, 300), (5000, 1), (3, 4000), (2, 2)] {
            let labels = segment(&segmenter(method), Picture::new(width, height).view());
            assert_eq!(labels.size(), Size::new(width, height));
            assert!(!labels.as_slice().contains(&LabelMap::NONE));
        }
        let flat = ImageView::rgb(&[77; 300 * 200 * 3], Size::new(300, 200)).unwrap();
        assert_eq!(segment(&segmenter(method), flat).count(), 1);
    }
}

#[test]
fn a_blank_image_is_one_region_whatever_the_network_imagines() {
    struct Imaginative;
    impl Network for Imaginative {
        fn represent_batch(&self, images: &[ImageView<'_>], _: &Run<'_>) -> Result<Vec<Representation>> {
            let Size { width, height } = images[0].size();
            Ok(vec![represent(&Picture::new(width, height).view().to_rgb8()?.mapv(f32::from))?])
        }
    }
    let segmenter = Segmenter::new(Arc::new(Imaginative), params(Method::Hierarchy)).unwrap();
    for size in [Size::new(144, 96), Size::new(300, 200)] {
        let mut rgb = [9, 77, 200].repeat(size.area());
        assert_eq!(segment(&segmenter, ImageView::rgb(&rgb, size).unwrap()).count(), 1);
        rgb[1] = 255;
        assert!(segment(&segmenter, ImageView::rgb(&rgb, size).unwrap()).count() > 1);
    }
}

#[test]
fn the_full_size_hierarchy_nests_and_gives_what_segment_does() {
    let (segmenter, mut picture) = (segmenter(Method::Hierarchy), Picture::new(700, 500));
    picture.rgb.iter_mut().enumerate().for_each(|(at, sample)| *sample ^= (at * at / 977 % 64) as u8);
    let threads = Threads::new(3).unwrap();
    let hierarchy = segmenter.hierarchy(picture.view(), &Run::new(&threads)).unwrap();
    assert_eq!(*hierarchy.cut(0.5).unwrap().labels(), segment(&segmenter, picture.view()));
    let cuts = [100, 20, 3].map(|count| hierarchy.cut_to(count).unwrap().into_labels());
    assert_eq!(cuts.each_ref().map(LabelMap::count), [100, 20, 3]);
    cuts.iter().for_each(assert_valid);
    for pair in cuts.windows(2) {
        let overlaps: HashSet<_> = pair[0].as_slice().iter().zip(pair[1].as_slice()).collect();
        assert_eq!(overlaps.len(), pair[0].count());
    }
}

#[test]
fn several_levels_are_those_of_single_calls_on_any_threads() {
    let (picture, threads) = (Picture::new(300, 200), Threads::new(3).unwrap());
    for segmenter in METHODS.map(segmenter) {
        let run = Run::new(&threads);
        let maps = segmenter.analyse(picture.view().into(), &run).unwrap().levels(&[1.0, 0.5], &run).unwrap();
        assert_eq!(maps[0].count(), 1);
        assert_eq!(maps[1], segment(&segmenter, picture.view()));
    }
}

#[test]
fn no_region_is_below_the_minimum_size() {
    for (method, width) in METHODS.into_iter().flat_map(|method| [(method, 144), (method, 600)]) {
        let (picture, mut params) = (Picture::new(width, width * 2 / 3), params(method));
        params.min_size = picture.truth.len() / 4;
        let segmenter = Segmenter::new(network(1), params.clone()).unwrap();
        let labels = segmenter
            .segment(picture.view(), Granularity::Level(0.0), &Run::new(&Threads::single()))
            .unwrap();
        let mut areas = HashMap::new();
        labels.view().for_each(|&label| *areas.entry(label).or_insert(0) += 1);
        assert!(areas.values().all(|&area| area >= params.min_size), "{method} at {width}: {areas:?}");
    }
}

#[test]
fn exactly_the_masked_pixels_get_regions() {
    for (method, width) in METHODS.into_iter().flat_map(|method| [(method, 144), (method, 900)]) {
        let picture = Picture::new(width, width * 2 / 3);
        let shapes: [(Shape<'_>, usize); 3] = [
            (&|x, y| x < width / 2 || (x, y) == (width - 2, 0), 4),
            (&|x, y| (x, y) == (0, 1), 1),
            (&|_, _| false, 0),
        ];
        for (inside, regions) in shapes {
            let mask = Array2::from_shape_fn(picture.truth.dim(), |(y, x)| 7 * u8::from(inside(x, y)));
            let labels = segment(&segmenter(method), Input::masked(picture.view(), mask.view()));
            assert_eq!(labels.view().mapv(|label| label == LabelMap::NONE), mask.mapv(|inside| inside == 0));
            assert_eq!(labels.count(), regions, "{method} at {width}");
        }
    }
}

#[test]
fn transparent_pixels_are_regions_of_their_own_whatever_they_hide() {
    for (method, width) in METHODS.into_iter().flat_map(|method| [(method, 144), (method, 500)]) {
        let picture = Picture::new(width, width * 2 / 3);
        let clear = |at: usize| at % width > width * 4 / 5 || at == 3 * width + 3;
        let labels_hiding = |hidden: fn(usize) -> u8| {
            let pixel = |(at, rgb): (usize, &[u8])| {
                if clear(at) { [hidden(at), 0, hidden(at), 0] } else { [rgb[0], rgb[1], rgb[2], 255] }
            };
            let rgba: Vec<u8> = picture.rgb.chunks(3).enumerate().flat_map(pixel).collect();
            segment(
                &segmenter(method),
                ImageView::new(Samples::U8(&rgba), picture.view().size(), Layout::Rgba, 0).unwrap(),
            )
        };
        let labels = labels_hiding(|_| 0);
        assert_eq!(labels, labels_hiding(|at| (at / 5) as u8));
        let kinds: HashSet<_> =
            labels.as_slice().iter().enumerate().map(|(at, label)| (label, clear(at))).collect();
        assert_eq!((kinds.len(), labels.count()), (5, 5), "{method} at {width}");
    }
}

#[test]
fn progress_rises_to_one_and_every_report_can_cancel() {
    let (picture, threads) = (Picture::new(900, 600), Threads::single());
    for segmenter in METHODS.map(segmenter) {
        let attempt = |cancel_at: usize| {
            let seen = RefCell::new(Vec::new());
            let report = |done| {
                seen.borrow_mut().push(done);
                if seen.borrow().len() == cancel_at {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            let labels = segmenter.segment(
                picture.view(),
                Granularity::default(),
                &Run::new(&threads).with_progress(&report),
            );
            (labels, seen.take())
        };
        let (_, seen) = attempt(0);
        assert!(seen.is_sorted() && seen.last() == Some(&1.0), "{seen:?}");
        for cancel_at in [1, seen.len() / 2, seen.len()] {
            assert!(matches!(attempt(cancel_at).0, Err(Error::Cancelled)));
        }
    }
}

#[test]
fn bad_requests_are_named() {
    let (picture, threads) = (Picture::new(600, 400), Threads::single());
    let (run, dgs) = (Run::new(&threads), segmenter(Method::Dgs));
    let message = |input: Input<'_>, granularity, run: &Run<'_>| {
        dgs.segment(input, granularity, run).unwrap_err().to_string()
    };
    let (input, mask) = (picture.view().into(), Array2::ones((600, 400)));
    assert!(message(input, Granularity::Level(f32::NAN), &run).contains("`level` is NaN"));
    assert!(message(input, Granularity::Regions(5), &run).contains("`method` is dgs"));
    assert!(
        message(input, Granularity::default(), &run.with_memory_limit(1 << 20))
            .contains("memory limit of 1 MiB")
    );
    let masked = Input::masked(picture.view(), mask.view());
    assert_eq!(message(masked, Granularity::default(), &run), "`mask` is 400×600, but must be 600×400");
    let mut params = params(Method::Dgs);
    params.detail = 0.0;
    assert!(matches!(Segmenter::new(network(1), params), Err(Error::Invalid { name: "detail", .. })));
}

#[test]
fn many_images_share_batches_and_give_the_results_of_single_calls() {
    let sizes = [(300, 200), (200, 300), (600, 400), (450, 300), (200, 300), (400, 600)];
    let pictures = sizes.map(|(width, height)| Picture::new(width, height));
    let inputs = pictures.each_ref().map(|picture| picture.view().into());
    let expected = inputs.map(|input: Input<'_>| segment(&segmenter(Method::Hierarchy), input));
    for (capacity, threads, batches) in
        [(4, 1, &[1, 2, 3][..]), (4, 3, &[1, 2, 3]), (2, 1, &[1, 1, 1, 1, 2, 3])]
    {
        let (network, threads) = (network(capacity), Threads::new(threads).unwrap());
        let segmenter = Segmenter::new(network.clone(), params(Method::Hierarchy)).unwrap();
        assert_eq!(
            segmenter.segment_many(&inputs, Granularity::default(), &Run::new(&threads)).unwrap(),
            expected
        );
        network.batches.lock().unwrap().sort();
        assert_eq!(*network.batches.lock().unwrap(), batches);
    }
}

#[test]
#[cfg(feature = "io")]
fn a_bad_file_is_reported_in_its_turn_and_the_rest_go_on() {
    use genseg::segmenter::ImageFile;

    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let file = |image: &str, mask: Option<&str>| ImageFile {
        image: root.join(image),
        mask: mask.map(|mask| root.join(mask)),
    };
    let (large, small) = ("examples/sample.jpg", "tests/fixtures/forms/palette.png");
    let files = [
        file(large, None),
        file("Cargo.toml", None),
        file(large, Some(small)),
        file(large, None),
        file(small, None),
    ];
    let threads = Threads::new(2).unwrap();
    let mut outcomes = Vec::new();
    // So little memory that a large image must go alone.
    let run = Run::new(&threads).with_memory_limit(6 << 20);
    let finish = |_, analysis: genseg::segmenter::Analysis<'_>, run: &Run<'_>| {
        Ok(analysis.labels(Granularity::Regions(4), run)?.size())
    };
    let report = |index, outcome: Result<Size>| {
        outcomes.push(format!(
            "{index} {}",
            outcome.map_or_else(|error| error.to_string(), |size| size.to_string())
        ));
        Ok(())
    };
    segmenter(Method::Hierarchy).analyse_files(&files, Default::default(), &run, finish, report).unwrap();
    assert_eq!([&outcomes[0], &outcomes[3], &outcomes[4]], ["0 600×400", "3 600×400", "4 45×30"]);
    assert!(
        outcomes[1].contains("Cargo.toml: is not a JPEG")
            && outcomes[2].contains("sample.jpg: `mask` is 45×30")
    );
}
