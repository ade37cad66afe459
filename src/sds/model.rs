//! A trained detector, as it is stored in a file.

use super::Category;
use super::context::CONTEXT_FEATURES;
use super::pathways::{FEATURES, HIDDEN, POOLED, Pathways};
use super::refine::Refiner;
use super::top_down::{CELLS, COARSE_INPUTS, TOP_DOWN_FEATURES};
use crate::algo::dense::Dense;
use crate::proposals::Proposer;
use crate::proposals::proposer::required;
use crate::{Error, Result, Weights};

const CLASSES: &str = "detector.classes";
const PATHWAYS: [&str; 2] = ["detector.box", "detector.region"];
const OVERLAPS: &str = "detector.overlaps";
const SVMS: &str = "detector.svms";
const COARSE: &str = "detector.coarse";
const TOP_DOWN: &str = "detector.top_down";
const CONTEXT: &str = "detector.context";

pub(crate) struct Model {
    pub classes: Vec<Category>,
    pub proposer: Proposer,
    pub pathways: Pathways,
    /// From a region's features to the logit of its fit to an object of each class.
    pub overlaps: Dense,
    /// From the same to each class's margin.
    pub svms: Dense,
    pub refiner: Refiner,
}

impl Model {
    pub fn load(file: &Weights) -> Result<Self> {
        let proposer = Proposer::from_weights(file)?;
        let count = proposer.classes();
        let classes = file.setting(CLASSES)?.filter(|classes: &Vec<Category>| classes.len() == count);
        let [of_box, of_region] = PATHWAYS.map(|name| Dense::load(file, name, POOLED, HIDDEN));
        Ok(Self {
            classes: classes
                .ok_or_else(|| Error::BadWeights(format!("setting `{CLASSES}` must name {count} classes")))?,
            proposer,
            pathways: Pathways([of_box?, of_region?]),
            overlaps: Dense::load(file, OVERLAPS, FEATURES, count)?,
            svms: Dense::load(file, SVMS, FEATURES, count)?,
            refiner: Refiner {
                coarse: Dense::load(file, COARSE, COARSE_INPUTS, CELLS)?,
                top_down: required(file, TOP_DOWN, TOP_DOWN_FEATURES, 1)?,
                context: required(file, CONTEXT, CONTEXT_FEATURES, 1)?,
            },
        })
    }

    #[cfg(feature = "train")]
    pub fn to_weights(&self) -> Weights {
        let mut file = Weights::default();
        file.set_setting(CLASSES, &self.classes);
        self.proposer.store(&mut file);
        let layers = [(&self.overlaps, OVERLAPS), (&self.svms, SVMS), (&self.refiner.coarse, COARSE)];
        for (layer, name) in self.pathways.0.iter().zip(PATHWAYS).chain(layers) {
            layer.store(&mut file, name);
        }
        self.refiner.top_down.store(&mut file, TOP_DOWN);
        self.refiner.context.store(&mut file, CONTEXT);
        file
    }
}

/// The built-in proposer and detector, for VOC's 20 classes and the scenes of the model `best`.
///
/// # Errors
/// [`Error::Unsupported`] in a build without `builtin-weights`.
pub fn builtin_weights() -> Result<Weights> {
    #[cfg(feature = "builtin-weights")]
    return Weights::from_bytes(include_bytes!("../../models/sds.safetensors"));
    #[cfg(not(feature = "builtin-weights"))]
    Err(Error::Unsupported { what: "the built-in detector".into(), feature: "builtin-weights" })
}
