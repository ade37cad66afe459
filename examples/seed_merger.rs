//! Merges three seeds, two of which lie in one segment, and then gives every pixel to a seed.

use genseg::ndarray::{Array2, Array3};
use genseg::seeds::{LikelihoodModel, LikelihoodParams, MergerParams, SeedMerger};
use genseg::{Embedding, LabelMap, Run, Threads};

fn main() -> genseg::Result<()> {
    // The embedding changes after column 19, where there is also an edge.
    let embedding =
        Embedding::new(Array3::from_shape_fn((10, 30, 1), |(_, x, _)| if x < 20 { 0.0 } else { 3.0 }), 1)?;
    let edges = Array2::from_shape_fn((10, 30), |(_, x)| if x == 19 { 1.0 } else { 0.0 });
    let seeds = Array2::from_shape_fn((10, 30), |(_, x)| if x % 10 == 5 { x as u32 } else { LabelMap::NONE });
    let seeds = LabelMap::from_labels(seeds.view());
    let threads = Threads::new(0)?;
    let run = Run::new(&threads);

    let linked =
        SeedMerger::new(MergerParams::default())?.link(&seeds, &embedding, edges.view(), None, &run)?;
    let merged = linked.merge(0.5)?;
    println!("{} seeds merge into {}", seeds.count(), merged.count());

    let model = LikelihoodModel::new(LikelihoodParams::default())?;
    let likelihoods = model.evaluate(&merged, &embedding, edges.view(), None, &run)?;
    println!("the first row: {:?}", likelihoods.most_likely().row(0).to_vec());
    Ok(())
}
