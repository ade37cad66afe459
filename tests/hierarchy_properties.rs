//! What holds for every hierarchy, on random inputs.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use genseg::hierarchy::{Bounds, Hierarchy, HierarchyBuilder, HierarchyParams, Source};
use genseg::ndarray::{Array2, Array3, ArrayView2};
use genseg::{Embedding, ImageView, LabelMap, Representation, Run, Size, Threads, Weights};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const NONE: u32 = LabelMap::NONE;
const STRIDE: usize = 4;

static LEARNED: LazyLock<HierarchyBuilder> = LazyLock::new(|| {
    let model = Weights::read(concat!(env!("CARGO_MANIFEST_DIR"), "/models/fast.safetensors")).unwrap();
    HierarchyBuilder::default().with_weights(&model).unwrap()
});

#[derive(Clone, Debug)]
struct Case {
    shape: (usize, usize),
    /// Distinct edge strengths; few make plateaus and ties.
    steps: u32,
    learned: bool,
    masked: bool,
    own_superpixels: bool,
    superpixels: usize,
    min_size: usize,
    seed: u64,
}

struct Built {
    hierarchy: Hierarchy,
    mask: Array2<bool>,
    embedding: Array3<f32>,
}

impl Case {
    fn build(&self, threads: &Threads) -> Built {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        let (height, width) = self.shape;
        let edges = Array2::from_shape_simple_fn(self.shape, || {
            rng.random_range(0..self.steps) as f32 / self.steps as f32
        });
        let mask = Array2::from_shape_simple_fn(self.shape, || !self.masked || rng.random_bool(0.7));
        let labels = Array2::from_shape_simple_fn(self.shape, || rng.random_range(5..8));
        let rgb: Vec<u8> = (0..height * width * 3).map(|_| rng.random()).collect();
        let embedding =
            Array3::from_shape_simple_fn((height.div_ceil(STRIDE), width.div_ceil(STRIDE), 19), || {
                rng.random()
            });
        let representation =
            Representation::new(Embedding::new(embedding.clone(), STRIDE).unwrap(), &edges * 9.0, edges)
                .unwrap();

        let mut source =
            Source::representation(ImageView::rgb(&rgb, Size::new(width, height)).unwrap(), &representation);
        if self.masked {
            source = source.with_mask(mask.view());
        }
        if self.own_superpixels {
            source = source.with_superpixels(labels.view());
        }
        let mut params = HierarchyParams::default();
        (params.superpixels, params.min_size) = (self.superpixels, self.min_size);
        let builder =
            if self.learned { LEARNED.with_params(params) } else { HierarchyBuilder::new(params) }.unwrap();
        assert_eq!(builder.is_learned(), self.learned);
        let hierarchy = builder.build(source, &Run::new(threads)).unwrap();
        Built { hierarchy, mask, embedding }
    }
}

fn cases() -> impl Strategy<Value = Case> {
    let side = || prop_oneof![1 => Just(1usize), 5 => 2..40usize];
    let steps = prop_oneof![Just(1), Just(3), Just(1000)];
    let min_size = prop_oneof![Just(0), 2..60usize];
    ((side(), side()), steps, any::<[bool; 3]>(), 1..60usize, min_size, any::<u64>()).prop_map(
        |(shape, steps, [learned, masked, own_superpixels], superpixels, min_size, seed)| Case {
            shape,
            steps,
            learned,
            masked,
            own_superpixels,
            superpixels,
            min_size,
            seed,
        },
    )
}

type Pixel = (usize, usize);

fn beside(&(y, x): &Pixel) -> [Pixel; 4] {
    [(y + 1, x), (y, x + 1), (y.wrapping_sub(1), x), (y, x.wrapping_sub(1))]
}

/// Floods the pixels that are `inside` across the sides that are `open`, numbering regions in reading order.
fn flood(inside: ArrayView2<'_, bool>, open: impl Fn(Pixel, Pixel) -> bool) -> Array2<u32> {
    let mut labels = Array2::from_elem(inside.dim(), NONE);
    let mut count = 0;
    for (start, _) in inside.indexed_iter().filter(|(_, inside)| **inside) {
        if labels[start] != NONE {
            continue;
        }
        labels[start] = count;
        let mut stack = vec![start];
        while let Some(pixel) = stack.pop() {
            for next in beside(&pixel) {
                if inside.get(next) == Some(&true) && labels[next] == NONE && open(pixel, next) {
                    labels[next] = count;
                    stack.push(next);
                }
            }
        }
        count += 1;
    }
    labels
}

fn assert_cuts_are_connected_and_nest(hierarchy: &Hierarchy, mask: ArrayView2<'_, bool>) {
    let parts = flood(mask, |_, _| true).iter().filter(|&&part| part != NONE).collect::<BTreeSet<_>>().len();
    let mut finer = hierarchy.leaves().clone();
    for count in [usize::MAX, 40, 17, 9, 5, 3, 2, 1] {
        let cut = hierarchy.cut_to(count).unwrap().into_labels();
        let labels = cut.view();
        assert_eq!(cut.count(), count.clamp(parts, hierarchy.leaves().count()));
        assert_eq!(labels, flood(mask, |a, b| labels[a] == labels[b]));
        let mut parents = HashMap::new();
        assert!(
            finer
                .view()
                .iter()
                .zip(labels)
                .all(|(part, whole)| *parents.entry(*part).or_insert(whole) == whole)
        );
        finer = cut.clone();
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn cuts_are_connected_and_nest(case in cases()) {
        let Built { hierarchy, mask, .. } = case.build(&Threads::single());
        assert_cuts_are_connected_and_nest(&hierarchy, mask.view());
        prop_assert!(hierarchy.levels().is_sorted());
        prop_assert_eq!(&hierarchy.cut(0.0).unwrap().into_labels(), hierarchy.leaves());
        prop_assert_eq!(hierarchy.cut(1.0).unwrap(), hierarchy.cut_to(1).unwrap());
        prop_assert!(case.masked || case.own_superpixels || hierarchy.leaves().count() <= case.superpixels);
    }

    #[test]
    fn the_contour_map_gives_back_the_cuts(case in cases()) {
        let threads = Threads::single();
        let Built { hierarchy, mask, .. } = case.build(&threads);
        let map = hierarchy.contour_map(&Run::new(&threads)).unwrap();
        let ties = hierarchy.levels().iter().rev().step_by(7).take(8).copied();
        for level in ties.chain([0.0, 0.2, 0.5, 0.8, 1.0]) {
            let flooded = flood(mask.view(), |a, b| map[[a.0 + b.0 + 1, a.1 + b.1 + 1]] <= level);
            prop_assert_eq!(hierarchy.cut(level).unwrap().into_labels().into_array(), flooded);
        }
    }

    #[test]
    fn only_a_part_of_the_mask_is_below_the_minimum_size(case in cases()) {
        let Built { hierarchy, .. } = case.build(&Threads::single());
        for leaf in 0..hierarchy.leaves().count() as u32 {
            let leaf = hierarchy.region(leaf).unwrap();
            prop_assert!(leaf.area >= case.min_size || leaf.parent.is_none());
        }
    }

    #[test]
    fn regions_agree_with_their_pixels(case in cases()) {
        let Built { hierarchy, embedding, .. } = case.build(&Threads::single());
        let cut = hierarchy.cut_to(6).unwrap();
        let labels = cut.labels().view();
        for (label, &number) in (0..).zip(cut.regions()).take(10) {
            let region = hierarchy.region(number).unwrap();
            prop_assert_eq!(hierarchy.mask(number).unwrap(), labels.mapv(|other| other == label));
            let pixels = labels.indexed_iter().filter(|(_, other)| **other == label);
            let pixels: Vec<Pixel> = pixels.map(|(at, _)| at).collect();
            prop_assert_eq!(region.area, pixels.len());
            let (rows, columns): (BTreeSet<_>, BTreeSet<_>) = pixels.iter().copied().unzip();
            let (x, y) = (*columns.first().unwrap(), *rows.first().unwrap());
            prop_assert_eq!(region.bounds, Bounds { x, y, width: columns.len(), height: rows.len() });
            for (channel, mean) in region.embedding.iter().enumerate() {
                let sum: f32 = pixels.iter().map(|(y, x)| embedding[[y / STRIDE, x / STRIDE, channel]]).sum();
                prop_assert!((mean - sum / pixels.len() as f32).abs() < 1e-4);
            }
            prop_assert_eq!(region.embedding.len(), 19);

            let around = pixels.iter().flat_map(beside).filter_map(|at| labels.get(at).copied());
            let around: BTreeSet<u32> = around.filter(|&other| other != label && other != NONE).collect();
            prop_assert_eq!(cut.neighbours(label), Vec::from_iter(around));

            let chain = hierarchy.chain(pixels[0].1, pixels[0].0).unwrap();
            prop_assert!(chain.contains(&number) && chain.contains(&hierarchy.grow(number).unwrap()));
            for &[child, parent] in chain.array_windows() {
                prop_assert_eq!(hierarchy.region(child).unwrap().parent, Some(parent));
                prop_assert!(hierarchy.region(parent).unwrap().children.unwrap().contains(&child));
            }
        }
    }

    #[test]
    fn enlarged_leaves_keep_the_tree(case in cases()) {
        let threads = Threads::single();
        let Built { hierarchy, .. } = case.build(&threads);
        let (leaves, (height, width)) = (hierarchy.leaves().view(), case.shape);
        let enlarged = Array2::from_shape_fn((2 * height, 3 * width), |(y, x)| leaves[[y / 2, x / 3]]);
        let refitted = hierarchy.refit(enlarged.view(), &Run::new(&threads)).unwrap();
        prop_assert_eq!(refitted.leaves().view(), enlarged);
        prop_assert_eq!(refitted.parents(), hierarchy.parents());
        prop_assert_eq!(refitted.levels(), hierarchy.levels());
    }

    #[test]
    fn jumbled_leaves_still_give_connected_regions(case in cases()) {
        let threads = Threads::single();
        let Built { hierarchy, .. } = case.build(&threads);
        let mut rng = ChaCha8Rng::seed_from_u64(case.seed);
        let leaves = hierarchy.leaves().view();
        let jumbled = Array2::from_shape_fn(case.shape, |(y, x)| {
            leaves[[y.saturating_sub(rng.random_range(0..2)), x.saturating_sub(rng.random_range(0..3))]]
        });
        let refitted = hierarchy.refit(jumbled.view(), &Run::new(&threads)).unwrap();
        assert_cuts_are_connected_and_nest(&refitted, jumbled.mapv(|leaf| leaf != NONE).view());
    }

    #[test]
    fn the_thread_count_changes_nothing(case in cases()) {
        let threads = Threads::new(3).unwrap();
        prop_assert_eq!(case.build(&Threads::single()).hierarchy, case.build(&threads).hierarchy);
    }
}
