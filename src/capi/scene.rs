//! `Scene`: what proposals and detection work on.

use super::array::GensegArray;
use super::hierarchy::GensegHierarchy;
use super::image::{self, GensegImage};
use super::net::GensegNet;
use super::objects::GensegMask;
use super::pointers::{answer, create, free, required};
use super::run::{Call, GensegRun};
use super::status::GensegStatus;
use crate::proposals::Scene;
use crate::{ImageView, Result, Run};

/// Makes the scene of a photograph of any size.
pub struct GensegSceneBuilder(
    #[cfg(feature = "nn")] crate::proposals::SceneBuilder,
    #[cfg(not(feature = "nn"))] std::convert::Infallible,
);

/// An image's superpixels, with a feature vector for each.
pub struct GensegScene(pub(super) Scene);

#[cfg(feature = "nn")]
impl GensegSceneBuilder {
    fn new(net: &GensegNet) -> Result<Self> {
        crate::proposals::SceneBuilder::new(net.0.clone()).map(Self)
    }

    fn build(&self, image: ImageView<'_>, run: &Run<'_>) -> Result<Scene> {
        self.0.build(image, run)
    }
}

#[cfg(not(feature = "nn"))]
impl GensegSceneBuilder {
    fn new(net: &GensegNet) -> Result<Self> {
        match net.0 {}
    }

    fn build(&self, _: ImageView<'_>, _: &Run<'_>) -> Result<Scene> {
        match self.0 {}
    }
}

/// Makes a builder that shares `net`, whose trunk must be DINOv2. The built-in detector is trained for "best".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_scene_builder_new(
    net: *const GensegNet,
    out: *mut *mut GensegSceneBuilder,
) -> GensegStatus {
    create(out, || GensegSceneBuilder::new(required("net", net)?))
}

/// The scene of an image, whose alpha is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_scene_builder_build(
    builder: *const GensegSceneBuilder,
    image: *const GensegImage,
    run: *const GensegRun,
    out: *mut *mut GensegScene,
) -> GensegStatus {
    create(out, || {
        required("builder", builder)?.build(image::view(image)?, &Call::read(run)?.run()).map(GensegScene)
    })
}

/// Frees a builder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_scene_builder_free(builder: *mut GensegSceneBuilder) {
    free(builder);
}

/// Pools `features` of your own, floats [row][column][channel], over the leaves of `hierarchy`. They and `edges`,
/// floats [row][column] from 0 to 1, each cover the whole image at any resolution.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_scene_new(
    hierarchy: *const GensegHierarchy,
    edges: *const GensegArray,
    features: *const GensegArray,
    run: *const GensegRun,
    out: *mut *mut GensegScene,
) -> GensegStatus {
    create(out, || {
        let (hierarchy, edges) =
            (&required("hierarchy", hierarchy)?.0, required("edges", edges)?.view("edges")?);
        let features = required("features", features)?.view("features")?;
        Scene::new(hierarchy, edges, features, &Call::read(run)?.run()).map(GensegScene)
    })
}

/// Lends the mean features, floats [superpixel][channel].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_scene_features(
    scene: *const GensegScene,
    out: *mut GensegArray,
) -> GensegStatus {
    answer(out, || Ok(GensegArray::of(required("scene", scene)?.0.features())))
}

/// A region of your own: the superpixels that lie mostly where `inside`, bytes [row][column], is not 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_scene_mask(
    scene: *const GensegScene,
    inside: *const GensegArray,
    out: *mut *mut GensegMask,
) -> GensegStatus {
    create(out, || {
        let (scene, inside) =
            (&required("scene", scene)?.0, required("inside", inside)?.view::<u8, _>("inside")?);
        scene.mask(inside.mapv(|inside| inside != 0).view()).map(GensegMask)
    })
}

/// Frees a scene. Its masks stay usable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_scene_free(scene: *mut GensegScene) {
    free(scene);
}
