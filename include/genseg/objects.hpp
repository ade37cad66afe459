// Object proposals, and a class and a mask for each object. Part of genseg.hpp.
#pragma once

#include "hierarchy.hpp"

namespace genseg {

/// A proposal or a detection: `mask`, `class_index` and `score`. It borrows its mask.
struct Object : GensegObject {
    Object(const GensegObject &object) : GensegObject(object) {}

    GensegMaskInfo info() const { return detail::query<GensegMaskInfo>(genseg_mask_info, mask); }

    /// For each pixel of the image, whether it is in the mask.
    std::vector<std::uint8_t> pixels() const {
        const GensegMaskInfo extent = info();
        std::vector<std::uint8_t> inside(extent.width * extent.height);
        check(genseg_mask_pixels(mask, inside.data(), inside.size()));
        return inside;
    }

    std::vector<std::uint32_t> superpixels() const {
        std::vector<std::uint32_t> leaves(info().superpixel_count);
        check(genseg_mask_superpixels(mask, leaves.data(), leaves.size()));
        return leaves;
    }
};

/// A list of objects, which owns their masks.
class Objects : public Handle<GensegObjects, genseg_objects_free> {
  public:
    explicit Objects(Raw *owned) : Handle(owned) {
        const auto view = detail::query<GensegObjectView>(genseg_objects_view, owned);
        items_.assign(view.data, view.data + view.count);
    }

    operator const std::vector<Object> &() const { return items_; }
    const Object &operator[](std::size_t index) const { return items_[index]; }
    std::size_t size() const { return items_.size(); }
    auto begin() const { return items_.begin(); }
    auto end() const { return items_.end(); }

  private:
    std::vector<Object> items_;
};

namespace detail {
inline std::vector<GensegObject> raw(const std::vector<Object> &objects) { return {objects.begin(), objects.end()}; }
} // namespace detail

/// Non-maximum suppression within each class.
inline Objects suppress(const std::vector<Object> &objects, float max_overlap) {
    return Objects(detail::query<GensegObjects *>(genseg_objects_suppress, detail::raw(objects).data(), objects.size(),
                                                  max_overlap));
}

/// A region of your own.
class ObjectMask : public Handle<GensegMask, genseg_mask_free> {
  public:
    explicit ObjectMask(Raw *owned) : Handle(owned) {}

    /// Borrows this mask.
    Object object(std::uint32_t class_index = GENSEG_NONE, float score = 1) const & {
        return GensegObject{get(), class_index, score};
    }
    Object object(std::uint32_t = GENSEG_NONE, float = 1) const && = delete;
};

/// An image's superpixels, with a feature vector for each.
class Scene : public Handle<GensegScene, genseg_scene_free> {
  public:
    explicit Scene(Raw *owned) : Handle(owned) {}
    Scene(const Hierarchy &hierarchy, const Array &edges, const Array &features, const Run &run = {})
        : Handle(detail::Call(run).query<Raw *>(genseg_scene_new, hierarchy.get(), &edges, &features)) {}

    /// Borrows from this scene.
    Array features() const & { return detail::query<GensegArray>(genseg_scene_features, get()); }
    Array features() const && = delete;

    ObjectMask mask(const Array &inside) const {
        return ObjectMask(detail::query<GensegMask *>(genseg_scene_mask, get(), &inside));
    }
};

/// Makes the scene of a photograph. The built-in proposer and detector are trained for the network of "best".
class SceneBuilder : public Handle<GensegSceneBuilder, genseg_scene_builder_free> {
  public:
    explicit SceneBuilder(const RepresentationNet &net)
        : Handle(detail::query<Raw *>(genseg_scene_builder_new, net.get())) {}

    Scene build(const Image &image, const Run &run = {}) const {
        return Scene(detail::Call(run).query<GensegScene *>(genseg_scene_builder_build, get(), &image));
    }
};

/// Finds the regions that may be objects; by default with the built-in weights.
class Proposer : public Handle<GensegProposer, genseg_proposer_free> {
  public:
    explicit Proposer(const Weights &weights = {}) : Handle(detail::query<Raw *>(genseg_proposer_new, weights.get())) {}

    Objects propose(const Scene &scene, std::size_t count, const Run &run = {}) const {
        return Objects(detail::Call(run).query<GensegObjects *>(genseg_proposer_propose, get(), scene.get(), count));
    }
};

/// A row of floats for each of some objects.
class Table : public Handle<GensegTable, genseg_table_free> {
  public:
    explicit Table(Raw *owned) : Handle(owned), array_(detail::query<GensegArray>(genseg_table_array, owned)) {}

    std::size_t rows() const { return array_.shape[0]; }
    std::size_t columns() const { return array_.shape[1]; }
    const float *operator[](std::size_t row) const { return begin() + row * columns(); }
    const float *begin() const { return static_cast<const float *>(array_.data); }
    const float *end() const { return (*this)[rows()]; }

  private:
    GensegArray array_;
};

using DetectorParams = detail::Settings<GensegDetectorParams, genseg_detector_params_init>;

/// Finds objects; by default with the built-in weights, for VOC's 20 classes.
class Detector : public Handle<GensegDetector, genseg_detector_free> {
  public:
    explicit Detector(const Weights &weights = {}, const DetectorParams &params = {})
        : Handle(detail::query<Raw *>(genseg_detector_new, weights.get(), &params)) {}

    /// The names borrow from this detector.
    std::vector<GensegClass> classes() const {
        const auto view = detail::query<GensegClassView>(genseg_detector_classes, get());
        return {view.data, view.data + view.count};
    }

    Objects detect(const Scene &scene, const Run &run = {}) const {
        return Objects(detail::Call(run).query<GensegObjects *>(genseg_detector_detect, get(), scene.get()));
    }

    Table features(const Scene &scene, const std::vector<Object> &objects, const Run &run = {}) const {
        return step<Table>(genseg_detector_features, scene, objects, run);
    }

    Table classify(const Scene &scene, const std::vector<Object> &objects, const Run &run = {}) const {
        return step<Table>(genseg_detector_classify, scene, objects, run);
    }

    Objects refine(const Scene &scene, const std::vector<Object> &objects, const Run &run = {}) const {
        return step<Objects>(genseg_detector_refine, scene, objects, run);
    }

  private:
    template <class Result, class Function>
    Result step(Function function, const Scene &scene, const std::vector<Object> &objects, const Run &run) const {
        return Result(detail::Call(run).query<typename Result::Raw *>(function, get(), scene.get(),
                                                                      detail::raw(objects).data(), objects.size()));
    }
};

} // namespace genseg
