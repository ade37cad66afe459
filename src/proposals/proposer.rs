//! The trained steps from a scene to ranked proposals.

use serde::{Deserialize, Serialize};

use super::cues::{APPEARANCE, Appearance, BORDER_FEATURES, COMPONENTS, Cues, Labeller, Labels};
use super::group::candidates;
use super::profile::{Profiler, REGION_FEATURES};
use super::rank::{diversify, judge, output};
use super::{Mask, Scene};
use crate::algo::dense::Dense;
use crate::algo::mlp::Mlp;
use crate::kernels::Activation::Identity;
use crate::kernels::recycle;
use crate::{Error, Result, Run, Threads, Weights};

const SETTING: &str = "proposer";

/// A region that may be an object.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Proposal {
    /// Its superpixels.
    pub mask: Mask,
    /// In 0..=1: how well it is expected to fit an object, discounted for its overlap with better proposals.
    pub score: f32,
}

/// Finds the regions of a [`Scene`] that may be objects. It does not change once loaded, and threads may share it.
pub struct Proposer {
    pub(crate) projection: Dense,
    pub(crate) labellers: Vec<Labeller>,
    pub(crate) outliner: Mlp,
    pub(crate) ranker: Mlp,
}

/// The sizes of a stored proposer.
#[derive(Serialize, Deserialize)]
struct Plan {
    channels: usize,
    labellers: usize,
    hidden: usize,
    classes: usize,
}

impl Proposer {
    /// The proposer in a detector's file, such as [`builtin_weights`](crate::sds::builtin_weights).
    ///
    /// # Errors
    /// [`Error::BadWeights`] if the file has none, or it is incomplete.
    pub fn from_weights(file: &Weights) -> Result<Self> {
        let usable = |plan: &Plan| ![plan.channels, plan.labellers, plan.hidden, plan.classes].contains(&0);
        let plan = file.setting(SETTING)?.filter(usable);
        let plan = plan.ok_or_else(|| {
            Error::BadWeights("the file holds no detector (`genseg train detector` makes one)".into())
        })?;
        let labeller = |number| {
            let name = format!("{SETTING}.labeller{number}");
            Ok(Labeller {
                hidden: Dense::load(file, &format!("{name}.hidden"), APPEARANCE, plan.hidden)?,
                output: Dense::load(
                    file,
                    &format!("{name}.output"),
                    plan.hidden,
                    plan.classes.saturating_add(1),
                )?,
            })
        };
        Ok(Self {
            projection: Dense::load(file, "proposer.projection", plan.channels, COMPONENTS)?,
            labellers: (0..plan.labellers).map(labeller).collect::<Result<_>>()?,
            outliner: required(file, "proposer.outliner", BORDER_FEATURES, 1)?,
            ranker: required(file, "proposer.ranker", REGION_FEATURES, output::COUNT)?,
        })
    }

    #[cfg(feature = "train")]
    pub(crate) fn store(&self, file: &mut Weights) {
        let (channels, hidden) = (self.projection.inputs, self.labellers[0].hidden.outputs);
        file.set_setting(
            SETTING,
            &Plan { channels, labellers: self.labellers.len(), hidden, classes: self.classes() },
        );
        self.projection.store(file, "proposer.projection");
        for (number, labeller) in self.labellers.iter().enumerate() {
            labeller.hidden.store(file, &format!("{SETTING}.labeller{number}.hidden"));
            labeller.output.store(file, &format!("{SETTING}.labeller{number}.output"));
        }
        self.outliner.store(file, "proposer.outliner");
        self.ranker.store(file, "proposer.ranker");
    }

    /// At most `count` proposals, best first. Those for a smaller `count` are the start of the same list, and no two
    /// overlap by 0.95 or more. A photograph has a few thousand in all.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the scene's features are not as many as the proposer was trained on;
    /// [`Error::Cancelled`] as `run` decides.
    pub fn propose(&self, scene: &Scene, count: usize, run: &Run<'_>) -> Result<Vec<Proposal>> {
        let cues = self.cues(scene, &run.part(0.0, 0.3))?;
        let proposals = run.threads().enter({
            let threads = run.threads();
            move || self.rank(&Profiler::new(&cues), &candidates(&cues, threads), count, threads)
        });
        run.checkpoint(1, 1).map(|()| proposals)
    }

    pub(crate) fn classes(&self) -> usize {
        self.labellers[0].output.outputs - 1
    }

    pub(crate) fn cues(&self, scene: &Scene, run: &Run<'_>) -> Result<Cues> {
        run.checkpoint(0, 1)?;
        let threads = run.threads();
        let cues = threads.enter(|| {
            let appearance = project(&self.projection, scene, threads)?;
            let labels = Labels::new(&appearance, &self.labellers, threads);
            Ok(Cues::new(appearance, labels, &self.outliner))
        });
        run.checkpoint(1, 1).and(cues)
    }

    pub(crate) fn rank(
        &self,
        profiler: &Profiler<'_>,
        masks: &[Mask],
        count: usize,
        threads: &Threads,
    ) -> Vec<Proposal> {
        let judged = judge(&self.ranker, profiler, masks, (1, self.classes()), threads);
        diversify(masks, &judged.iter().map(|(_, outputs)| outputs[output::ANY]).collect::<Vec<_>>(), count)
    }
}

/// The scene in the principal components that `projection` gives.
pub(crate) fn project(projection: &Dense, scene: &Scene, threads: &Threads) -> Result<Appearance> {
    let features = scene.features();
    if features.ncols() != projection.inputs {
        let (found, wanted) = (features.ncols(), projection.inputs);
        return Err(Error::invalid("scene", format!("has {found} features, but the model is for {wanted}")));
    }
    let components = projection.apply(features.as_slice().expect("row-major"), Identity, threads);
    let appearance = Appearance::new(scene.superpixels.clone(), &components, threads);
    recycle(components);
    Ok(appearance)
}

/// A network that `file` must have.
pub(crate) fn required(file: &Weights, name: &str, inputs: usize, outputs: usize) -> Result<Mlp> {
    Mlp::load(file, name, inputs, outputs)?.ok_or_else(|| Error::BadWeights(format!("`{name}` is missing")))
}
