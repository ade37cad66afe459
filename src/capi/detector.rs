//! `Proposer` and `Detector`, and the detector's steps one by one.

use std::borrow::Cow;
use std::ffi::{CString, c_char};

use ndarray::Array2;

use super::array::GensegArray;
use super::labels::GENSEG_NONE;
use super::objects::{GensegObject, GensegObjects, detections};
use super::pointers::{answer, c_text, create, free, optional, required};
use super::run::{Call, GensegRun};
use super::scene::GensegScene;
use super::sized::{self, Growable};
use super::status::{GensegStatus, unknown};
use super::weights::GensegWeights;
use crate::proposals::{Mask, Proposal, Proposer};
use crate::sds::{Detection, Detector, DetectorParams, Refinement, Scoring, builtin_weights};
use crate::{Result, Weights};

/// A region's score is how well it is expected to fit an object of the class.
pub const GENSEG_SCORING_OVERLAP: u32 = 0;
/// It comes from linear SVMs, as in the paper.
pub const GENSEG_SCORING_SVM: u32 = 1;
/// A detection keeps the mask of its proposal.
pub const GENSEG_REFINEMENT_NONE: u32 = 0;
/// Its mask is redrawn from a 10×10 top-down mask and the proposal, as in the paper.
pub const GENSEG_REFINEMENT_TOP_DOWN: u32 = 1;
/// It is redrawn from those, the superpixels' classes and borders, and the other proposals.
pub const GENSEG_REFINEMENT_CONTEXT: u32 = 2;

/// Finds the regions of a scene that may be objects.
pub struct GensegProposer(Proposer);

/// Finds the objects in a scene, each with a class and a mask (Simultaneous Detection and Segmentation).
pub struct GensegDetector {
    detector: Detector,
    classes: Vec<GensegClass>,
    /// What `classes` point into.
    _names: Vec<CString>,
}

/// A row of floats for each of some objects.
pub struct GensegTable(Array2<f32>);

/// A class of objects.
#[repr(C)]
pub struct GensegClass {
    /// In UTF-8.
    name: *const c_char,
    /// Its number in annotations and results; 1 to 20 for VOC's classes.
    id: u32,
}

/// The classes that a detector knows.
#[repr(C)]
pub struct GensegClassView {
    /// The first class.
    data: *const GensegClass,
    /// The number of classes.
    count: usize,
}

/// The settings of a detector.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct GensegDetectorParams {
    struct_size: usize,
    /// A `GENSEG_SCORING_` constant.
    scoring: u32,
    /// A `GENSEG_REFINEMENT_` constant.
    refinement: u32,
    /// Lower scores are dropped. The default is low, and suits measuring; about 0.4 suits showing.
    min_score: f32,
    /// The threshold of `genseg_objects_suppress`, from 0 to 1.
    max_overlap: f32,
    /// How many proposals are classified; at least 1.
    proposals: usize,
    /// The most detections in an image; at least 1.
    max_detections: usize,
}

// SAFETY: it starts with its size, and holds numbers.
unsafe impl Growable for GensegDetectorParams {}

impl Default for GensegDetectorParams {
    fn default() -> Self {
        let DetectorParams { proposals, scoring, refinement, min_score, max_overlap, max_detections } =
            DetectorParams::default();
        let scoring = match scoring {
            Scoring::Overlap => GENSEG_SCORING_OVERLAP,
            Scoring::Svm => GENSEG_SCORING_SVM,
        };
        let refinement = match refinement {
            Refinement::None => GENSEG_REFINEMENT_NONE,
            Refinement::TopDown => GENSEG_REFINEMENT_TOP_DOWN,
            Refinement::Context => GENSEG_REFINEMENT_CONTEXT,
        };
        Self { struct_size: 0, scoring, refinement, min_score, max_overlap, proposals, max_detections }
    }
}

impl GensegDetectorParams {
    fn params(self) -> Result<DetectorParams> {
        let Self { min_score, max_overlap, proposals, max_detections, .. } = self;
        let scoring = match self.scoring {
            GENSEG_SCORING_OVERLAP => Scoring::Overlap,
            GENSEG_SCORING_SVM => Scoring::Svm,
            other => return Err(unknown("scoring", other, "GENSEG_SCORING_")),
        };
        let refinement = match self.refinement {
            GENSEG_REFINEMENT_NONE => Refinement::None,
            GENSEG_REFINEMENT_TOP_DOWN => Refinement::TopDown,
            GENSEG_REFINEMENT_CONTEXT => Refinement::Context,
            other => return Err(unknown("refinement", other, "GENSEG_REFINEMENT_")),
        };
        Ok(DetectorParams { proposals, scoring, refinement, min_score, max_overlap, max_detections })
    }
}

unsafe fn or_builtin<'a>(weights: *const GensegWeights) -> Result<Cow<'a, Weights>> {
    optional("weights", weights)?
        .map_or_else(|| builtin_weights().map(Cow::Owned), |given| Ok(Cow::Borrowed(&given.0)))
}

unsafe fn masks(objects: *const GensegObject, count: usize) -> Result<Vec<Mask>> {
    Ok(detections(objects, count)?.into_iter().map(|object| object.mask).collect())
}

/// Loads the proposer in a detector's file. Null `weights` stand for the built-in one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_proposer_new(
    weights: *const GensegWeights,
    out: *mut *mut GensegProposer,
) -> GensegStatus {
    create(out, || Proposer::from_weights(&*or_builtin(weights)?).map(GensegProposer))
}

/// At most `count` proposals, best first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_proposer_propose(
    proposer: *const GensegProposer,
    scene: *const GensegScene,
    count: usize,
    run: *const GensegRun,
    out: *mut *mut GensegObjects,
) -> GensegStatus {
    create(out, || {
        let (proposer, scene) = (&required("proposer", proposer)?.0, &required("scene", scene)?.0);
        let classless = |Proposal { mask, score }| Detection { mask, class: GENSEG_NONE as usize, score };
        Ok(proposer.propose(scene, count, &Call::read(run)?.run())?.into_iter().map(classless).collect())
    })
}

/// Frees a proposer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_proposer_free(proposer: *mut GensegProposer) {
    free(proposer);
}

/// Fills `out` with the defaults; `size` is its `sizeof`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_detector_params_init(
    out: *mut GensegDetectorParams,
    size: usize,
) -> GensegStatus {
    sized::init(out, size, || Ok(GensegDetectorParams::default()))
}

/// Loads the detector in a file. Null `weights` stand for the built-in one, for VOC's 20 classes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_detector_new(
    weights: *const GensegWeights,
    params: *const GensegDetectorParams,
    out: *mut *mut GensegDetector,
) -> GensegStatus {
    create(out, || {
        let params = sized::read_or("params", params, GensegDetectorParams::default())?.params()?;
        let detector = Detector::from_weights(&*or_builtin(weights)?, params)?;
        let names: Vec<_> = detector.classes().iter().map(|class| c_text(&class.name)).collect();
        let classes = names.iter().zip(detector.classes());
        let classes =
            classes.map(|(name, class)| GensegClass { name: name.as_ptr(), id: class.id }).collect();
        Ok(GensegDetector { detector, classes, _names: names })
    })
}

/// Lends the classes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_detector_classes(
    detector: *const GensegDetector,
    out: *mut GensegClassView,
) -> GensegStatus {
    answer(out, || {
        let classes = &required("detector", detector)?.classes;
        Ok(GensegClassView { data: classes.as_ptr(), count: classes.len() })
    })
}

/// The objects in a scene, best first: proposals, features, classes, suppression and refinement in one call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_detector_detect(
    detector: *const GensegDetector,
    scene: *const GensegScene,
    run: *const GensegRun,
    out: *mut *mut GensegObjects,
) -> GensegStatus {
    create(out, || {
        let (detector, scene) = (&required("detector", detector)?.detector, &required("scene", scene)?.0);
        detector.detect(scene, &Call::read(run)?.run()).map(GensegObjects::from_iter)
    })
}

/// The features of the masks of `count` objects, [object][feature]: the box pathway's, then the region's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_detector_features(
    detector: *const GensegDetector,
    scene: *const GensegScene,
    objects: *const GensegObject,
    count: usize,
    run: *const GensegRun,
    out: *mut *mut GensegTable,
) -> GensegStatus {
    create(out, || {
        let (detector, scene) = (&required("detector", detector)?.detector, &required("scene", scene)?.0);
        detector.features(scene, &masks(objects, count)?, &Call::read(run)?.run()).map(GensegTable)
    })
}

/// The scores from 0 to 1 of the masks of `count` objects, [object][class].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_detector_classify(
    detector: *const GensegDetector,
    scene: *const GensegScene,
    objects: *const GensegObject,
    count: usize,
    run: *const GensegRun,
    out: *mut *mut GensegTable,
) -> GensegStatus {
    create(out, || {
        let (detector, scene) = (&required("detector", detector)?.detector, &required("scene", scene)?.0);
        detector.classify(scene, &masks(objects, count)?, &Call::read(run)?.run()).map(GensegTable)
    })
}

/// The same `count` objects, which must have classes, with their masks redrawn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_detector_refine(
    detector: *const GensegDetector,
    scene: *const GensegScene,
    objects: *const GensegObject,
    count: usize,
    run: *const GensegRun,
    out: *mut *mut GensegObjects,
) -> GensegStatus {
    create(out, || {
        let (detector, scene) = (&required("detector", detector)?.detector, &required("scene", scene)?.0);
        detector
            .refine(scene, &detections(objects, count)?, &Call::read(run)?.run())
            .map(GensegObjects::from_iter)
    })
}

/// Frees a detector.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_detector_free(detector: *mut GensegDetector) {
    free(detector);
}

/// Lends the table, as packed floats [row][column].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_table_array(
    table: *const GensegTable,
    out: *mut GensegArray,
) -> GensegStatus {
    answer(out, || Ok(GensegArray::of(required("table", table)?.0.view())))
}

/// Frees a table.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_table_free(table: *mut GensegTable) {
    free(table);
}
