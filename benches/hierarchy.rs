//! Times a hierarchy from a given edge map against scikit-image's watershed with higra's average linkage.
//!
//! `cargo bench --bench hierarchy` uses the colour gradients of BSDS500 photographs as edge maps.
//! `cargo bench --bench hierarchy -- DIR MODEL` uses the representations of its val images in `DIR`, and also times
//! the merge score in the file `MODEL`.

mod common;

use std::path::{Path, PathBuf};

use common::{data, median_ms, peer};
use genseg::hierarchy::{Hierarchy, HierarchyBuilder, Source};
use genseg::io::{Image, is_image_name, list_files, read_image, read_representation, write_npy};
use genseg::ndarray::Array2;
use genseg::{Representation, Result, Run, Threads, Weights};
use rand::{Rng, SeedableRng};

const IMAGES: usize = 10;
const RUNS: usize = 9;

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> =
        std::env::args().skip(1).filter(|word| word != "--bench").map(Into::into).collect();
    let mut files = list_files(&data("bsds500/images/val"))?;
    files.retain(|file| is_image_name(file));
    files.truncate(IMAGES);
    let images = files.iter().map(read_image).collect::<Result<Vec<_>>>()?;
    let read = |folder: &Path| -> Result<Vec<_>> {
        files
            .iter()
            .map(|file| read_representation(&folder.join(file.file_stem().unwrap_or_default())))
            .collect()
    };
    let representations = arguments.first().map(|folder| read(folder)).transpose()?;

    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let mut maps = vec![
        ("Colour gradients", images.iter().map(gradient).collect::<Result<Vec<_>>>()?),
        ("Noise", vec![Array2::from_shape_simple_fn((321, 481), || rng.random())]),
    ];
    if let Some(representations) = &representations {
        maps.insert(
            0,
            ("A network's edges", representations.iter().map(|each| each.edges().to_owned()).collect()),
        );
    }
    let threads = [Threads::single(), Threads::new(2)?];
    println!(
        "| Edge maps, 481×321 | One thread | Two threads | scikit-image + higra | Ratio |\n|---|---|---|---|---|"
    );
    for (name, maps) in &maps {
        let sources: Vec<_> = maps.iter().map(|map| Source::edges(map.view())).collect();
        let [one, two] =
            threads.each_ref().map(|threads| build_ms(&HierarchyBuilder::default(), &sources, threads));
        let theirs = peer_ms(maps)?;
        println!("| {name} | {one:.1} ms | {two:.1} ms | {theirs:.0} ms | {:.1}× |", theirs / two);
    }
    if let (Some(representations), Some(model)) = (&representations, arguments.get(1)) {
        learned(&images, representations, &Weights::read(model)?, &threads)?;
    }
    Ok(())
}

fn learned(
    images: &[Image],
    representations: &[Representation],
    model: &Weights,
    threads: &[Threads; 2],
) -> Result<()> {
    let builder = HierarchyBuilder::default().with_weights(model)?;
    assert!(builder.is_learned(), "the model has no merge score");
    let sources: Vec<_> = images
        .iter()
        .zip(representations)
        .map(|(image, each)| Source::representation(image.view(), each))
        .collect();
    let [one, two] = threads.each_ref().map(|threads| build_ms(&builder, &sources, threads));
    let run = Run::new(&threads[1]);
    let hierarchy = builder.build(sources[0], &run)?;
    let cut = median_ms(99, || hierarchy.cut(Hierarchy::DEFAULT_LEVEL));
    let contours = median_ms(RUNS, || hierarchy.contour_map(&run));
    println!("\n| Learned score, one thread | Two threads | A cut | The contour map |\n|---|---|---|---|");
    println!("| {one:.1} ms | {two:.1} ms | {cut:.2} ms | {contours:.2} ms |");
    Ok(())
}

fn build_ms(builder: &HierarchyBuilder, sources: &[Source<'_>], threads: &Threads) -> f64 {
    let time = |&source: &Source<'_>| {
        median_ms(RUNS, || builder.build(source, &Run::new(threads)).expect("the source is valid"))
    };
    sources.iter().map(time).sum::<f64>() / sources.len() as f64
}

fn peer_ms(maps: &[Array2<f32>]) -> Result<f64> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let paths: Vec<_> = (0..maps.len()).map(|index| folder.path().join(format!("{index}.npy"))).collect();
    paths.iter().zip(maps).try_for_each(|(path, map)| write_npy(path, map.view()))?;
    Ok(peer("hierarchy.py", paths))
}

fn gradient(image: &Image) -> Result<Array2<f32>> {
    let rgb = image.view().to_rgb8()?;
    let (height, width, _) = rgb.dim();
    Ok(Array2::from_shape_fn((height, width), |(y, x)| {
        let (below, right) = ((y + 1).min(height - 1), (x + 1).min(width - 1));
        let step = |c| {
            f32::from(rgb[[y, x, c]].abs_diff(rgb[[below, right, c]]))
                + f32::from(rgb[[y, right, c]].abs_diff(rgb[[below, x, c]]))
        };
        (0..3).map(step).sum::<f32>() / (6.0 * 255.0)
    }))
}
