// Image in, regions out. Part of genseg.hpp.
#pragma once

#include "hierarchy.hpp"

namespace genseg {

using SegmenterParams = detail::Settings<GensegSegmenterParams, genseg_segmenter_params_init>;

/// Splits images of any size into regions.
class Segmenter : public Handle<GensegSegmenter, genseg_segmenter_free> {
  public:
    /// Loads a built-in model, such as "fast" or "best", or a model file.
    explicit Segmenter(const std::string &name_or_path, const SegmenterParams &params = {},
                       const NetOptions &options = {}, const Run &run = {})
        : Handle(detail::Call(run).query<Raw *>(genseg_segmenter_load, name_or_path.c_str(), &options, &params)) {}

    /// Shares a network, which need not outlive it.
    explicit Segmenter(const RepresentationNet &net, const SegmenterParams &params = {})
        : Handle(detail::query<Raw *>(genseg_segmenter_new, net.get(), &params)) {}

    Labels segment(const Image &image, Granularity granularity = {}, const Run &run = {}, const Mask &mask = {}) const {
        return Labels(detail::Call(run).query<GensegLabels *>(genseg_segmenter_segment, get(), &image,
                                                              detail::pointer(mask), granularity.get()));
    }

    /// The regions at several levels, from one pass of the network.
    std::vector<Labels> levels(const Image &image, const std::vector<float> &levels, const Run &run = {},
                               const Mask &mask = {}) const {
        return detail::Call(run).create_each<Labels>(levels.size(), genseg_segmenter_levels, get(), &image,
                                                     detail::pointer(mask), levels.data());
    }

    Hierarchy hierarchy(const Image &image, const Run &run = {}, const Mask &mask = {}) const {
        return Hierarchy(detail::Call(run).query<GensegHierarchy *>(genseg_segmenter_hierarchy, get(), &image,
                                                                    detail::pointer(mask)));
    }
};

} // namespace genseg
