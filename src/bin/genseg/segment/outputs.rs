//! The files that one image gives.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use genseg::export::{polygons, summarize, write_coco, write_csv, write_geojson, write_svg};
use genseg::hierarchy::Hierarchy;
use genseg::io::ucm::write_ucm;
use genseg::io::{MAX_PNG_REGIONS, write_labels_png, write_npy, write_rgb_png, write_whole};
use genseg::segmenter::{Analysis, Granularity};
use genseg::viz::{mean_colours, overlay, viewer};
use genseg::{Error, Result, Run};

use crate::inputs::Input;

/// A kind of result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Output {
    /// STEM.labels.npy: the labels as 32-bit numbers
    Npy,
    /// STEM.coco.json: a COCO annotation file, with run-length masks
    Coco,
    /// STEM.geojson: polygons with holes
    Geojson,
    /// STEM.svg: polygons in their mean colours
    Svg,
    /// STEM.regions.csv: the area, box, centroid and colour of each region
    Csv,
    /// STEM.mean.png: each region in its mean colour
    Mean,
    /// STEM.viewer.html: the hierarchy, with a slider and click to select
    Html,
    #[value(skip)]
    Ucm,
    #[value(skip)]
    Overlay,
    #[value(skip)]
    Labels,
}

impl Output {
    pub fn needs_hierarchy(self) -> bool {
        matches!(self, Self::Html | Self::Ucm)
    }

    fn suffix(self) -> &'static str {
        match self {
            Self::Npy => "labels.npy",
            Self::Coco => "coco.json",
            Self::Geojson => "geojson",
            Self::Svg => "svg",
            Self::Csv => "regions.csv",
            Self::Mean => "mean.png",
            Self::Html => "viewer.html",
            Self::Ucm => "ucm.png",
            Self::Overlay => "overlay.png",
            Self::Labels => "labels.png",
        }
    }
}

/// What to write for each image, and where.
pub struct Results<'a> {
    pub folder: &'a Path,
    pub outputs: Vec<Output>,
    pub granularity: Granularity,
}

impl Results<'_> {
    /// Every file that `input` may give.
    pub fn paths(&self, input: &Input) -> impl Iterator<Item = PathBuf> {
        self.outputs.iter().chain([&Output::Npy]).map(|&output| self.path(input, output))
    }

    pub fn is_finished(&self, input: &Input) -> bool {
        let exists = |output| self.path(input, output).is_file();
        // A .npy that was not asked for stands in for a PNG that could not hold the labels.
        let stands_in =
            |output| output == Output::Labels && !self.outputs.contains(&Output::Npy) && exists(Output::Npy);
        self.outputs.iter().all(|&output| exists(output) || stands_in(output))
    }

    /// Writes the results of `input`, and returns its number of regions.
    pub fn write(&self, input: &Input, analysis: &Analysis<'_>, run: &Run<'_>) -> Result<usize> {
        let (image, labels) = (analysis.image(), analysis.labels(self.granularity, run)?);
        let name = input.path.file_name().unwrap_or_default().to_string_lossy();
        let regions = LazyLock::new(|| summarize(&labels, image).expect("the labels cover the image"));
        let polygons = LazyLock::new(|| polygons(&labels));
        let (threads, memory_limit) = (run.threads(), run.memory_limit());
        let written = threads.map(&self.outputs, |&output| {
            let run = &Run::new(threads).with_memory_limit(memory_limit);
            let path = &self.path(input, output);
            match output {
                Output::Labels if labels.count() > MAX_PNG_REGIONS => {
                    write_npy(&self.path(input, Output::Npy), labels.view())?;
                    // A PNG from an earlier run would be taken for this one's result.
                    if path.exists() {
                        std::fs::remove_file(path).map_err(|cause| Error::file(path, cause))
                    } else {
                        Ok(())
                    }
                }
                Output::Labels => write_labels_png(path, labels.view()),
                Output::Npy => write_npy(path, labels.view()),
                Output::Coco => write_whole(path, |file| write_coco(file, &name, &labels, &regions)),
                Output::Geojson => write_whole(path, |file| write_geojson(file, &polygons, &regions)),
                Output::Svg => write_whole(path, |file| write_svg(file, labels.size(), &polygons, &regions)),
                Output::Csv => write_whole(path, |file| write_csv(file, &regions)),
                Output::Mean => write_rgb_png(path, mean_colours(&labels, image)?.view()),
                Output::Overlay => write_rgb_png(path, overlay(&labels, image, run.threads())?.view()),
                Output::Ucm => write_ucm(path, analysis.hierarchy()?.contour_map(run)?.view()),
                Output::Html => {
                    let hierarchy = analysis.hierarchy()?;
                    let page = viewer(hierarchy, image, &name, self.level_in(hierarchy), run.threads())?;
                    write_whole(path, |file| file.write_all(page.as_bytes()))
                }
            }
        });
        written.into_iter().collect::<Result<()>>().map(|()| labels.count())
    }

    /// The level of the cut that is written.
    fn level_in(&self, hierarchy: &Hierarchy) -> f32 {
        match self.granularity {
            Granularity::Level(level) => level,
            Granularity::Regions(count) => {
                let leaves = hierarchy.leaves().count();
                hierarchy
                    .levels()
                    .iter()
                    .take(leaves + leaves.saturating_sub(count))
                    .next_back()
                    .copied()
                    .unwrap_or(0.0)
            }
        }
    }

    fn path(&self, input: &Input, output: Output) -> PathBuf {
        input.result(self.folder, output.suffix())
    }
}
