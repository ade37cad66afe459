// Models, their networks, and what those see. Part of genseg.hpp.
#pragma once

#include "raster.hpp"

namespace genseg {

/// A model: the weights of a network, and what the later stages have learned for it.
class Weights : public Handle<GensegWeights, genseg_weights_free> {
  public:
    /// No model, for the stages that can do without.
    Weights() : Handle(nullptr) {}
    explicit Weights(Raw *owned) : Handle(owned) {}
    /// A built-in model, such as "fast", or a file.
    explicit Weights(const std::string &name_or_path)
        : Handle(detail::query<Raw *>(genseg_weights_load, name_or_path.c_str())) {}
    /// A file that is in memory.
    Weights(const void *data, std::size_t bytes)
        : Handle(detail::query<Raw *>(genseg_weights_from_memory, data, bytes)) {}
};

namespace detail {

/// A C struct of settings that starts at those of a model.
template <class T, GensegStatus (*Init)(T *, std::size_t, const GensegWeights *)> struct ModelSettings : T {
    explicit ModelSettings(const Weights &weights = {}) : T() { check(Init(this, sizeof(T), weights.get())); }
};

} // namespace detail

/// An image's embedding, distance to the nearest boundary, and edge strength.
class Representation : public Handle<GensegRepresentation, genseg_representation_free> {
  public:
    explicit Representation(Raw *owned) : Handle(owned) {}
    /// Copies floats of your own.
    Representation(const Array &embedding, std::size_t cell_size, const std::optional<Array> &distance,
                   const Array &edges)
        : Handle(detail::query<Raw *>(genseg_representation_new, &embedding, cell_size, detail::pointer(distance),
                                      &edges)) {}

    /// Borrows from this representation.
    GensegMaps maps() const & { return detail::query<GensegMaps>(genseg_representation_maps, get()); }
    GensegMaps maps() const && = delete;
};

using NetOptions = detail::Settings<GensegNetOptions, genseg_net_options_init>;

/// A trained network.
class RepresentationNet : public Handle<GensegNet, genseg_net_free> {
  public:
    explicit RepresentationNet(const Weights &weights, const NetOptions &options = {}, const Run &run = {})
        : Handle(detail::Call(run).query<Raw *>(genseg_net_new, weights.get(), &options)) {}

    GensegDevice device() const { return detail::query<GensegDevice>(genseg_net_device, get()); }

    Representation represent(const Image &image, const Run &run = {}) const {
        return Representation(detail::Call(run).query<GensegRepresentation *>(genseg_net_represent, get(), &image));
    }

    std::vector<Representation> represent_batch(const std::vector<Image> &images, const Run &run = {}) const {
        const std::vector<GensegImage> raw(images.begin(), images.end());
        return detail::Call(run).create_each<Representation>(raw.size(), genseg_net_represent_batch, get(), raw.data());
    }
};

} // namespace genseg
