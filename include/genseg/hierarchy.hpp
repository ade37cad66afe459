// Nested regions. Part of genseg.hpp.
#pragma once

#include <array>

#include "model.hpp"

namespace genseg {

/// How fine the regions are. The default best matches what people draw.
class Granularity {
  public:
    Granularity() = default;
    /// From 0, the finest, to 1, the coarsest.
    static Granularity level(float level) { return Granularity(level, 0); }
    /// So many regions, or as near as the hierarchy allows.
    static Granularity regions(std::size_t count) {
        // In C, 0 would stand for "by level".
        if (count == 0) throw Error(GENSEG_ERROR_INVALID_ARGUMENT, "`regions` is 0, but must be at least 1");
        return Granularity(0, count);
    }
    const GensegGranularity *get() const noexcept { return &raw_; }

  private:
    Granularity(float level, std::size_t regions) : raw_{level, regions} {}
    GensegGranularity raw_{GENSEG_DEFAULT_LEVEL, 0};
};

/// The labels of a hierarchy at one granularity.
class Cut : public Handle<GensegCut, genseg_cut_free>, public LabelView {
  public:
    explicit Cut(Raw *owned) : Handle(owned), LabelView(contents().labels) {}

    /// For each label, the number of its region in the hierarchy.
    std::vector<std::uint32_t> regions() const {
        const std::uint32_t *first = contents().regions;
        return {first, first + count};
    }

    /// Each pair of labels that share a border.
    std::vector<std::array<std::uint32_t, 2>> touching() const {
        const GensegCutView cut = contents();
        std::vector<std::array<std::uint32_t, 2>> pairs(cut.pair_count);
        for (std::size_t i = 0; i < pairs.size(); ++i) pairs[i] = {cut.pairs[2 * i], cut.pairs[2 * i + 1]};
        return pairs;
    }

  private:
    GensegCutView contents() const { return detail::query<GensegCutView>(genseg_cut_view, get()); }
};

/// A binary tree of regions.
class Hierarchy : public Handle<GensegHierarchy, genseg_hierarchy_free> {
  public:
    explicit Hierarchy(Raw *owned) : Handle(owned) {}

    /// Borrows from this hierarchy.
    GensegTree tree() const & { return detail::query<GensegTree>(genseg_hierarchy_tree, get()); }
    GensegTree tree() const && = delete;

    Cut cut(Granularity granularity = {}) const {
        return Cut(detail::query<GensegCut *>(genseg_hierarchy_cut, get(), granularity.get()));
    }

    GensegRegion region(std::uint32_t region) const {
        return detail::query<GensegRegion>(genseg_hierarchy_region, get(), region);
    }

    /// The leaf that holds a pixel, or GENSEG_NONE outside the mask.
    std::uint32_t leaf_at(std::size_t x, std::size_t y) const {
        return detail::query<std::uint32_t>(genseg_hierarchy_leaf_at, get(), x, y);
    }

    /// What to select when `region` is clicked again.
    std::uint32_t grow(std::uint32_t region) const {
        return detail::query<std::uint32_t>(genseg_hierarchy_grow, get(), region);
    }

    /// For each pixel, whether it is in `region`.
    std::vector<std::uint8_t> mask(std::uint32_t region) const {
        const GensegLabelView leaves = tree().leaves;
        std::vector<std::uint8_t> inside(leaves.width * leaves.height);
        check(genseg_hierarchy_mask(get(), region, inside.data(), inside.size()));
        return inside;
    }

    /// The ultrametric contour map, of (2 height + 1) x (2 width + 1) values.
    std::vector<float> contour_map(const Run &run = {}) const {
        const GensegLabelView leaves = tree().leaves;
        const std::size_t size = (2 * leaves.width + 1) * (2 * leaves.height + 1);
        return detail::Call(run).fill<float>(size, genseg_hierarchy_contour_map, get());
    }

    Hierarchy refit(const Array &leaves, const Run &run = {}) const {
        return Hierarchy(detail::Call(run).query<Raw *>(genseg_hierarchy_refit, get(), &leaves));
    }
};

/// What a hierarchy is built from; all of it is borrowed.
struct Source {
    Source(const Image &image, const Representation &representation)
        : image(image), representation(representation.get()) {}
    Source(const Image &image) : image(image) {}
    Source(const Array &edges) : edges(edges) {}

    std::optional<Image> image;
    const GensegRepresentation *representation = nullptr;
    std::optional<Array> edges;
    Mask mask;
    std::optional<Array> superpixels;
};

using HierarchyParams = detail::Settings<GensegHierarchyParams, genseg_hierarchy_params_init>;

/// Builds hierarchies, by a model's merge score or by edge strength and size alone.
class HierarchyBuilder : public Handle<GensegHierarchyBuilder, genseg_hierarchy_builder_free> {
  public:
    explicit HierarchyBuilder(const Weights &weights = {}, const HierarchyParams &params = {})
        : Handle(detail::query<Raw *>(genseg_hierarchy_builder_new, weights.get(), &params)) {}

    Hierarchy build(const Source &source, const Run &run = {}) const {
        detail::Settings<GensegSource, genseg_source_init> raw;
        raw.image = detail::pointer(source.image);
        raw.representation = source.representation;
        raw.edges = detail::pointer(source.edges);
        raw.mask = detail::pointer(source.mask);
        raw.superpixels = detail::pointer(source.superpixels);
        return Hierarchy(detail::Call(run).query<GensegHierarchy *>(genseg_hierarchy_builder_build, get(), &raw));
    }
};

} // namespace genseg
