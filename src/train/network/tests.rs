use std::ops::ControlFlow;

use ndarray::{Array2, Array3};

use super::*;
use crate::Threads;
use crate::io::truth::pair_images;
use crate::io::{write_labels_png, write_rgb_png};
use crate::net::network::Trunk;
use crate::net::ops::Backend;
use crate::net::tests::{assert_close, random_weights, small_architecture};

/// A short run on pictures of a disc, with a teacher as well.
fn training(folder: &Path) -> Training {
    let [images, truth] = ["images", "truth"].map(|name| folder.join(name));
    for index in 0..3usize {
        let inside = |y: usize, x: usize| y.abs_diff(45).pow(2) + x.abs_diff(40 + 12 * index).pow(2) < 800;
        let rgb = Array3::from_shape_fn(
            (89, 106, 3),
            |(y, x, at)| if inside(y, x) == (at == index) { 220 } else { 30 },
        );
        let labels = Array2::from_shape_fn((89, 106), |(y, x)| u32::from(inside(y, x)));
        [&images, &truth].iter().for_each(|folder| std::fs::create_dir_all(folder).unwrap());
        write_rgb_png(&images.join(format!("{index}.png")), rgb.view()).unwrap();
        write_labels_png(&truth.join(format!("{index}.png")), labels.view()).unwrap();
    }
    let (labelled, weights) =
        (pair_images(&images, &truth).unwrap(), random_weights(&small_architecture(Trunk::MobileNet)));
    Training {
        recipe: Recipe {
            steps: 4,
            report_every: 2,
            labelled_crops: 2,
            distilled_crops: 1,
            crop: [32, 48],
            detail: 0.25,
            ..Recipe::default()
        },
        photos: labelled.iter().map(|pair| pair.file.clone()).collect(),
        validation: labelled.clone(),
        labelled,
        teacher: Some(weights.clone()),
        start: Some(weights),
        ..Training::default()
    }
}

const LOSSES: [EmbeddingLoss; 4] =
    [EmbeddingLoss::Means, EmbeddingLoss::Classes, EmbeddingLoss::Siamese, EmbeddingLoss::Triplet];

#[test]
fn every_layer_gets_a_gradient_and_cuda_agrees() {
    let (folder, threads) = (tempfile::tempdir().unwrap(), Threads::single());
    let mut training = training(folder.path());
    for (trunk, kind) in
        [(Trunk::MobileNet, EmbeddingLoss::Means), (Trunk::TunedResNet, EmbeddingLoss::Classes)]
    {
        training.start = Some(random_weights(&small_architecture(trunk)));
        (training.recipe.loss.kind, training.recipe.loss.cells) = (kind, 60);
        let labelled = Labelled::read_all(&training.labelled, &training, &threads).unwrap();
        let sampler = Sampler { recipe: &training.recipe, labelled, photos: &training.photos };
        let batch = sampler.batch(0, &threads).unwrap();
        let [fused, cuda] = [Backend::cpu(), Backend::emulated_cuda()].map(|backend| {
            let trainer = Trainer::new(&training, &sampler.labelled, &backend, &Run::new(&threads)).unwrap();
            let (_, store) = trainer.gradients(&batch, 0).unwrap();
            let values = |(name, gradient): (&str, &Tensor)| {
                (name.to_owned(), gradient.flatten_all().unwrap().to_vec1::<f32>().unwrap())
            };
            trainer.parameters.gradients(&store).map(Result::unwrap).map(values).collect::<Vec<_>>()
        });
        assert!(fused.len() > 70);
        for ((name, fused), (_, cuda)) in fused.iter().zip(&cuda) {
            assert!(fused.iter().any(|&gradient| gradient != 0.0), "{name}");
            assert_close(name, cuda, fused, 2e-2);
        }
    }
}

#[test]
fn training_lowers_each_loss() {
    let (folder, threads) = (tempfile::tempdir().unwrap(), Threads::single());
    let mut training = Training { photos: vec![], teacher: None, ..training(folder.path()) };
    training.recipe = Recipe {
        steps: 120,
        report_every: 30,
        distilled_crops: 0,
        head_rate: 0.1,
        trunk_rate: 0.02,
        ..training.recipe
    };
    for (kind, augmented) in LOSSES.into_iter().zip([true, false, true, false]) {
        (training.recipe.loss.kind, training.recipe.augment.enabled) = (kind, augmented);
        let mut scores = Vec::new();
        training
            .run(&folder.path().join("model"), &Run::new(&threads), |report| scores.extend(report.validation))
            .unwrap();
        let (first, last) = (scores[0].0, scores[4].0);
        assert!(scores[4].1.best > 0.9 && scores[4].1.best > scores[0].1.best, "{kind:?}: {scores:?}");
        assert!(
            last.edges < first.edges && last.embedding < 0.8 * first.embedding,
            "{kind:?}: {first} to {last}"
        );
    }
}

#[test]
fn a_resumed_run_ends_like_an_unbroken_one() {
    let (folder, threads) = (tempfile::tempdir().unwrap(), Threads::new(2).unwrap());
    let (mut training, run) = (training(folder.path()), Run::new(&threads));
    training.recipe.loss.kind = EmbeddingLoss::Classes;
    let [unbroken, resumed] = ["unbroken", "resumed"].map(|name| folder.path().join(name));
    training.run(&unbroken, &Run::new(&Threads::single()), |_| ()).unwrap();

    let stop = |done| if done > 0.7 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    assert!(matches!(training.run(&resumed, &run.with_progress(&stop), |_| ()), Err(Error::Cancelled)));
    training.recipe.seed += 1;
    assert!(training.run(&resumed, &run, |_| ()).unwrap_err().to_string().contains("another recipe"));
    training.recipe.seed -= 1;
    let mut reports = Vec::new();
    training.run(&resumed, &run, |report| reports.push(report.steps)).unwrap();
    assert_eq!(reports, [4]);
    assert!(std::fs::read(unbroken).unwrap() == std::fs::read(&resumed).unwrap());
    assert!(!resumed.with_extension("checkpoint").exists());
}

#[test]
fn a_bad_recipe_or_label_file_is_named_before_training() {
    let (folder, threads) = (tempfile::tempdir().unwrap(), Threads::single());
    let training = training(folder.path());
    let message = |change: fn(&mut Training)| {
        let mut training = training.clone();
        change(&mut training);
        training
            .run(&folder.path().join("model"), &Run::new(&threads), |_| panic!("it trained"))
            .unwrap_err()
            .to_string()
    };
    assert!(message(|it| it.recipe.head_rate = f32::NAN).contains("`head_rate` is NaN"));
    assert!(message(|it| it.teacher = None).contains("needs a teacher"));
    assert!(message(|it| it.start = None).contains("[architecture]"));
    write_labels_png(&training.labelled[1].truth, Array2::zeros((5, 5)).view()).unwrap();
    assert!(message(|_| ()).contains("1.png: `truth` is 5×5"));
}

#[test]
fn ignored_pixels_count_for_nothing() {
    let (folder, threads) = (tempfile::tempdir().unwrap(), Threads::single());
    let training = Training { ignore: Some(1), ..training(folder.path()) };
    let disc = &Labelled::read_all(&training.labelled, &training, &threads).unwrap()[0];
    let targets = disc.whole(0).targets;
    assert_eq!(
        [targets.known[[22, 20, 0]], targets.known[[0, 0, 0]], targets.members[[11, 10, 0]]],
        [0, 1, 0]
    );

    // What is left is one segment, which every cell picks whatever the network says.
    let (model, run, mut scores) = (folder.path().join("model"), Run::new(&threads), Vec::new());
    training.run(&model, &run, |report| scores.extend(report.validation)).unwrap();
    assert!(scores[0].0.embedding < 1e-3, "{scores:?}");

    write_labels_png(&training.labelled[2].truth, Array2::ones((89, 106)).view()).unwrap();
    assert!(
        training.run(&model, &run, |_| ()).unwrap_err().to_string().contains("2.png: has the ignored value")
    );
}
