//! A step of the default recipe on two threads. Ours includes the making of its crops, and PyTorch's does not.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::time::Instant;

use genseg::io::truth::pair_images;
use genseg::io::{write_labels_png, write_rgb_png};
use genseg::ndarray::{Array2, Array3};
use genseg::net::find_model;
use genseg::train::network::Training;
use genseg::{Result, Run, Threads};

use crate::{Bench, SMALL, photograph};

const STEPS: usize = 12;

pub fn table(bench: &Bench) -> Result<()> {
    let [images, truth] = ["images", "truth"].map(|name| bench.folder.join(name));
    [&images, &truth].iter().for_each(|folder| std::fs::create_dir(folder).expect("a new folder"));
    let rgb = Array3::from_shape_vec((SMALL.height, SMALL.width, 3), photograph(SMALL)?).expect("its shape");
    let squares = Array2::from_shape_fn((SMALL.height, SMALL.width), |(y, x)| (y / 81 * 6 + x / 81) as u32);
    write_rgb_png(&images.join("sample.png"), rgb.view())?;
    write_labels_png(&truth.join("sample.png"), squares.view())?;

    let mut training = Training::default();
    (training.labelled, training.start) = (pair_images(&images, &truth)?, Some(find_model(&bench.model)?));
    (training.recipe.steps, training.options.trunk_folder) = (STEPS, Some(bench.trunk_folder.clone()));
    let (threads, starts) = (Threads::new(2)?, RefCell::new(Vec::new()));
    let note_step = |done: f32| {
        starts.borrow_mut().extend((done > 0.0).then(Instant::now));
        ControlFlow::Continue(())
    };
    training.run(&bench.folder.join("trained"), &Run::new(&threads).with_progress(&note_step), |_| ())?;
    let mut steps: Vec<_> = starts.borrow().windows(2).map(|pair| pair[1] - pair[0]).collect();
    steps.sort();

    let (ours, theirs) = (steps[steps.len() / 2].as_secs_f64() * 1e3, bench.peer::<f64>("training"));
    let (crops, [rows, columns]) = (training.recipe.labelled_crops, training.recipe.crop);
    println!("\n| Model | Training step | genseg, ms | PyTorch, ms | Ratio |\n|---|---|---|---|---|");
    println!(
        "| `{}` | {crops} crops of {columns}×{rows} | {ours:.0} | {theirs:.0} | {:.2} |",
        bench.model,
        theirs / ours
    );
    Ok(())
}
