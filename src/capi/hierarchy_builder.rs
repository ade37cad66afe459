//! `HierarchyBuilder`: a hierarchy from a representation, an edge map or an image alone.

use super::array::{self, GensegArray};
use super::hierarchy::GensegHierarchy;
use super::image::{self, GensegImage};
use super::pointers::{create, free, optional, required};
use super::representation::GensegRepresentation;
use super::run::{Call, GensegRun};
use super::sized::{self, Growable};
use super::status::GensegStatus;
use super::weights::{GensegWeights, or_unlearned};
use crate::hierarchy::{HierarchyBuilder, HierarchyParams, Source};
use crate::{Error, Result};

/// Builds hierarchies from maps of any origin, at their own size.
pub struct GensegHierarchyBuilder(HierarchyBuilder);

/// The settings of a hierarchy builder.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct GensegHierarchyParams {
    struct_size: usize,
    /// The most leaves that the watershed may give; at least 1.
    superpixels: usize,
    /// Regions of fewer pixels merge before all others, so that no cut has one. Default: 0.
    min_size: usize,
}

// SAFETY: it starts with its size, and holds numbers.
unsafe impl Growable for GensegHierarchyParams {}

impl Default for GensegHierarchyParams {
    fn default() -> Self {
        let HierarchyParams { superpixels, min_size } = HierarchyParams::default();
        Self { struct_size: 0, superpixels, min_size }
    }
}

/// What a hierarchy is built from: `image` and `representation`, `edges` alone, or `image` alone, whose colour
/// gradient then serves. Every field is null by default.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct GensegSource {
    struct_size: usize,
    /// The image.
    image: *const GensegImage,
    /// What a network saw in it. Only with this can a learned merge score be used.
    representation: *const GensegRepresentation,
    /// Floats [row][column] from 0 to 1: boundary strengths from any detector.
    edges: *const GensegArray,
    /// Optional bytes [row][column]; pixels where it is 0 are in no region.
    mask: *const GensegArray,
    /// Optional integers [row][column]; each 4-connected piece is a leaf, in place of the watershed's.
    superpixels: *const GensegArray,
}

// SAFETY: it starts with its size, and holds nullable pointers.
unsafe impl Growable for GensegSource {}

impl GensegSource {
    unsafe fn evidence<'a>(&self) -> Result<Source<'a>> {
        let representation = optional("representation", self.representation)?;
        match (self.image.is_null(), representation, optional("edges", self.edges)?) {
            (false, Some(seen), None) => Ok(Source::representation(image::view(self.image)?, &seen.0)),
            (false, None, None) => Ok(Source::image(image::view(self.image)?)),
            (true, None, Some(edges)) => Ok(Source::edges(edges.view("edges")?)),
            _ => Err(Error::invalid(
                "source",
                "must have an image and a representation, edges alone, or an image alone",
            )),
        }
    }
}

/// Fills `out` with the defaults; `size` is its `sizeof`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_hierarchy_params_init(
    out: *mut GensegHierarchyParams,
    size: usize,
) -> GensegStatus {
    sized::init(out, size, || Ok(GensegHierarchyParams::default()))
}

/// Fills `out` with the defaults; `size` is its `sizeof`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_source_init(out: *mut GensegSource, size: usize) -> GensegStatus {
    sized::init(out, size, || Ok(GensegSource::default()))
}

/// Makes a builder with the merge score of a model. With null `weights`, it merges by edge strength and size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_hierarchy_builder_new(
    weights: *const GensegWeights,
    params: *const GensegHierarchyParams,
    out: *mut *mut GensegHierarchyBuilder,
) -> GensegStatus {
    create(out, || {
        let GensegHierarchyParams { superpixels, min_size, .. } =
            sized::read_or("params", params, Default::default())?;
        let builder = HierarchyBuilder::new(HierarchyParams { superpixels, min_size })?;
        builder.with_weights(or_unlearned(weights)?).map(GensegHierarchyBuilder)
    })
}

/// Builds the hierarchy of `source`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_hierarchy_builder_build(
    builder: *const GensegHierarchyBuilder,
    source: *const GensegSource,
    run: *const GensegRun,
    out: *mut *mut GensegHierarchy,
) -> GensegStatus {
    create(out, || {
        let (builder, given) =
            (&required("builder", builder)?.0, sized::read("source", source, Default::default())?);
        let mask = array::flags(given.mask)?;
        let superpixels = optional("superpixels", given.superpixels)?
            .map(|labels| labels.labels("superpixels"))
            .transpose()?;
        let source = mask.iter().fold(given.evidence()?, |source, mask| source.with_mask(mask.view()));
        let source = superpixels.iter().fold(source, |source, labels| source.with_superpixels(labels.view()));
        builder.build(source, &Call::read(run)?.run()).map(GensegHierarchy)
    })
}

/// Frees a builder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_hierarchy_builder_free(builder: *mut GensegHierarchyBuilder) {
    free(builder);
}
