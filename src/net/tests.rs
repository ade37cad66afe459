use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::process::Command;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::decoder::LevelPlan;
use super::dinov2::Dinov2;
use super::frozen::Frozen;
use super::layers::Source;
use super::network::{Architecture, Trunk};
use super::stored::{load_stored, write_layer};
use super::*;
use crate::{Error, Threads};

/// Seeded values in -1..1.
pub(crate) fn noise(count: usize, seed: u64) -> Vec<f32> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    (0..count).map(|_| random.random_range(-1.0..1.0)).collect()
}

/// The scalar level multiplies floats, so it shows a network to be right; the others round to 16 bits.
fn fused_tolerance() -> f32 {
    if std::env::var("GENSEG_SIMD").is_ok_and(|level| level == "scalar") { 2e-4 } else { 5e-3 }
}

/// Checks the largest difference against `tolerance` times the largest expected value.
pub(crate) fn assert_close(what: &str, found: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(found.len(), expected.len(), "{what}");
    let limit = tolerance * expected.iter().fold(f32::MIN_POSITIVE, |peak, value| peak.max(value.abs()));
    let worst = found.iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap();
    assert!(worst <= limit, "{what}: off by {worst}, more than {limit}");
}

/// Makes up each layer that it is asked for, and keeps it.
struct Invented(Weights, u64);

impl Source for Invented {
    fn layer(&mut self, name: &str, inputs: usize, outputs: usize, gain: f32) -> Result<Tensor> {
        self.1 += 1;
        let scale = gain * (3.0 / inputs as f32).sqrt();
        let values = noise((inputs + 1) * outputs, self.1).iter().map(|value| value * scale).collect();
        write_layer(&mut self.0, name, values, outputs);
        load_stored(&self.0, &Backend::cpu(), &Threads::single(), |source| {
            source.layer(name, inputs, outputs, gain)
        })
    }
}

pub(crate) fn small_architecture(trunk: Trunk) -> Architecture {
    let levels = match trunk {
        Trunk::MobileNet => 5,
        Trunk::Dinov2 => 4,
        Trunk::ResNet | Trunk::TunedResNet => 3,
    };
    Architecture { trunk, levels: vec![LevelPlan { channels: 8, blocks: 1 }; levels], embedding: 4 }
}

/// Random weights for `architecture`, those of its frozen trunk included.
pub(crate) fn random_weights(architecture: &Architecture) -> Weights {
    let mut invented = Invented(Weights::default(), 0);
    let trunk = architecture.trunk;
    let frozen = matches!(trunk, Trunk::Dinov2 | Trunk::ResNet).then(|| Frozen::load(trunk, &mut invented));
    Network::load(architecture, &mut invented, |_| frozen.unwrap()).unwrap();
    invented.0.set_setting(Architecture::SETTING, architecture);
    invented.0
}

/// A network on `backend` whose frozen trunk, if it has one, comes from `trunk`.
fn net_on(backend: Backend, weights: &Weights, trunk: &Weights, device: Device) -> RepresentationNet {
    let (threads, architecture) = (&Threads::single(), &Architecture::of(weights).unwrap());
    let frozen = |kind| load_stored(trunk, &backend, threads, |source| Frozen::load(kind, source));
    let network =
        load_stored(weights, &backend, threads, |source| Network::load(architecture, source, frozen))
            .unwrap();
    RepresentationNet { network, backend, weights: weights.clone(), device }
}

pub(crate) fn random_rgb(size: Size, seed: u64) -> Vec<u8> {
    noise(size.area() * 3, seed).iter().map(|value| (value * 127.0 + 128.0) as u8).collect()
}

fn assert_alike(found: &Representation, expected: &Representation, tolerance: f32) {
    let planes = |of: &Representation| {
        [of.embedding().values().into_dyn(), of.edges().into_dyn(), of.distance().into_dyn()]
            .map(|plane| plane.iter().copied().collect::<Vec<_>>())
    };
    for ((name, found), expected) in
        ["embedding", "edges", "distance"].iter().zip(planes(found)).zip(planes(expected))
    {
        assert_close(name, &found, &expected, tolerance);
    }
}

#[test]
fn cudas_operations_match_the_fused_ones_for_every_model() {
    let threads = Threads::single();
    let run = Run::new(&threads);
    let [small, with_dinov2, with_resnet] = [Trunk::MobileNet, Trunk::Dinov2, Trunk::ResNet]
        .map(|trunk| random_weights(&small_architecture(trunk)));
    let built_in: Vec<_> = MODEL_NAMES
        .iter()
        .filter(|_| cfg!(feature = "builtin-weights"))
        .map(|name| find_model(name).unwrap())
        .collect();
    for weights in built_in.iter().chain([&small, &with_dinov2, &with_resnet]) {
        let is_paper = Architecture::of(weights).unwrap().trunk == Trunk::ResNet;
        let trunk = if is_paper { &with_resnet } else { &with_dinov2 };
        let fused = net_on(Backend::cpu(), weights, trunk, Device::Cpu);
        let cuda = net_on(Backend::emulated_cuda(), weights, trunk, Device::Cuda(0));
        for size in [Size::new(1, 1), Size::new(67, 38)] {
            let pixels = [1, 2].map(|seed| random_rgb(size, seed));
            let images = pixels.each_ref().map(|rgb| ImageView::rgb(rgb, size).unwrap());
            for (found, image) in cuda.represent_batch(&images, &run).unwrap().iter().zip(images) {
                assert_alike(found, &fused.represent(image, &run).unwrap(), fused_tolerance());
            }
        }
    }
}

#[test]
fn any_size_works_and_threads_change_nothing() {
    let weights = random_weights(&small_architecture(Trunk::MobileNet));
    let net = net_on(Backend::cpu(), &weights, &weights, Device::Cpu);
    for size in [Size::new(1, 1), Size::new(1, 70), Size::new(70, 1), Size::new(2, 3), Size::new(131, 96)] {
        let rgb = random_rgb(size, 5);
        let image = ImageView::rgb(&rgb, size).unwrap();
        let [one, three] =
            [1, 3].map(|count| net.represent(image, &Run::new(&Threads::new(count).unwrap())).unwrap());
        assert_eq!(one.size(), size);
        assert_eq!(one, three);
    }
}

#[test]
fn a_refused_or_cancelled_pass_leaves_the_network_usable() {
    let weights = random_weights(&small_architecture(Trunk::MobileNet));
    let net = net_on(Backend::cpu(), &weights, &weights, Device::Cpu);
    let (threads, size) = (Threads::single(), Size::new(20, 20));
    let (run, rgb) = (Run::new(&threads), random_rgb(size, 5));
    let image = ImageView::rgb(&rgb, size).unwrap();
    let before = net.represent(image, &run).unwrap();
    let stop = |done| if done > 0.0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    assert!(matches!(net.represent(image, &run.with_progress(&stop)), Err(Error::Cancelled)));
    assert!(matches!(net.represent(image, &run.with_memory_limit(1000)), Err(Error::MemoryLimit { .. })));
    assert_eq!(net.represent(image, &run).unwrap(), before);
}

#[test]
fn a_model_that_does_not_fit_its_description_is_refused() {
    let threads = Threads::single();
    let architecture = small_architecture(Trunk::MobileNet);
    let weights = random_weights(&architecture);
    let message = |change: fn(&mut Architecture)| {
        let (mut architecture, mut weights) = (architecture.clone(), weights.clone());
        change(&mut architecture);
        weights.set_setting(Architecture::SETTING, &architecture);
        RepresentationNet::from_weights(weights, &NetOptions::default(), &Run::new(&threads))
            .err()
            .unwrap()
            .to_string()
    };
    assert!(message(|it| it.levels.clear()).contains("0 levels"));
    assert!(message(|it| it.embedding = usize::MAX).contains("multiple of 4"));
    assert!(message(|it| it.embedding = 8).contains("`head.embedding.weight` has shape"));
    assert!(message(|it| it.levels[0].blocks = usize::MAX).contains("is missing"));
}

/// Runs `tests/oracles/trunk.py` on a noise image, and compares `forward`'s maps with its own.
fn assert_trunk_matches(
    repository: &str,
    size: Size,
    forward: impl Fn(&Path, &ops::Ops, &Tensor, &Run<'_>) -> Vec<Tensor>,
) {
    let threads = Threads::new(2).unwrap();
    let (run, ops) = (Run::new(&threads), Backend::cpu().ops(&threads));
    let rgb =
        Tensor::from_vec(random_rgb(size, 3), (1, size.height, size.width, 3), &candle_core::Device::Cpu)
            .unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    rgb.save_safetensors("rgb", file.path()).unwrap();
    let oracle = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/oracles/trunk.py");
    assert!(Command::new("python3").args([oracle, repository]).arg(file.path()).status().unwrap().success());
    let expected: BTreeMap<_, _> =
        candle_core::safetensors::load(file.path(), rgb.device()).unwrap().into_iter().collect();
    let found = forward(&find_trunk(repository, None, &run).unwrap(), &ops, &ops.pixels(&rgb).unwrap(), &run);
    assert_eq!(found.len(), expected.len());
    for (found, (name, expected)) in found.iter().zip(&expected) {
        assert_eq!(found.dims(), expected.dims());
        let [found, expected] = [found, expected].map(|map| map.flatten_all().unwrap().to_vec1().unwrap());
        assert_close(name, &found, &expected, fused_tolerance());
    }
}

#[test]
#[ignore = "needs the model hub and PyTorch"]
fn mobilenet_matches_pytorch() {
    assert_trunk_matches(mobilenet::REPOSITORY, Size::new(131, 98), |path, ops, pixels, run| {
        let load = |source: &mut dyn Source| mobilenet::MobileNet::load(source, mobilenet::CHANNELS.len());
        let trunk = load_stored(&mobilenet::published(path).unwrap(), &Backend::cpu(), run.threads(), load);
        trunk.unwrap().forward(ops, pixels).unwrap()
    });
}

#[test]
#[ignore = "needs the model hub and PyTorch"]
fn dinov2_matches_pytorch() {
    for size in [Size::new(481, 321), Size::new(70, 560)] {
        assert_trunk_matches(dinov2::REPOSITORY, size, |path, ops, pixels, run| {
            let trunk =
                load_stored(&dinov2::published(path).unwrap(), &Backend::cpu(), run.threads(), Dinov2::load);
            trunk.unwrap().forward(ops, pixels, run).unwrap()
        });
    }
}

#[test]
#[ignore = "needs the model hub and PyTorch"]
fn resnet_matches_pytorch() {
    assert_trunk_matches(resnet::REPOSITORY, Size::new(131, 92), |path, ops, pixels, run| {
        let trunk = load_stored(
            &resnet::published(path).unwrap(),
            &Backend::cpu(),
            run.threads(),
            resnet::ResNet::load,
        );
        let features = trunk.unwrap().forward(ops, pixels, run).unwrap();
        features.into_iter().flat_map(|features| features.maps).collect()
    });
}
