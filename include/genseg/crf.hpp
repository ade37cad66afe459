// The dense CRF. Part of genseg.hpp.
#pragma once

#include <array>
#include <utility>

#include "raster.hpp"

namespace genseg {

/// The points that get a label.
struct Grid : GensegGrid {
    static Grid image(std::size_t width, std::size_t height) { return {{2, {}, {height, width, 0}}}; }
    static Grid points(std::size_t count) { return {{1, {}, {count, 0, 0}}}; }
    /// Both arguments are in the order slice, row, column.
    static Grid volume(std::array<std::size_t, 3> shape, std::array<float, 3> spacing = {1, 1, 1}) {
        return {{3, {spacing[0], spacing[1], spacing[2]}, {shape[0], shape[1], shape[2]}}};
    }
};

/// A Gaussian that says how similar two points are; see GensegKernel.
struct Kernel {
    static Kernel spatial(std::vector<float> sigmas, float weight = 1) { return {std::move(sigmas), {}, {}, weight}; }
    static Kernel features(const Array &features, std::vector<float> sigmas, float weight = 1) {
        return {{}, features, std::move(sigmas), weight};
    }
    static Kernel bilateral(std::vector<float> spatial_sigmas, const Array &guide, std::vector<float> guide_sigmas,
                            float weight = 1) {
        return {std::move(spatial_sigmas), guide, std::move(guide_sigmas), weight};
    }

    std::vector<float> spatial_sigmas;
    std::optional<Array> guide;
    std::vector<float> guide_sigmas;
    float weight = 1;
    std::optional<Array> compatibility = {};
    std::uint32_t normalization = GENSEG_NORMALIZATION_SYMMETRIC;
};

/// The borrowed evidence for each label at each point; see the GENSEG_UNARY_ constants.
class Unary {
  public:
    static Unary probabilities(const Array &values) { return {values, GENSEG_UNARY_PROBABILITIES}; }
    static Unary logits(const Array &values) { return {values, GENSEG_UNARY_LOGITS}; }
    static Unary energies(const Array &values) { return {values, GENSEG_UNARY_ENERGIES}; }
    static Unary foreground(const Array &probability) { return {probability, GENSEG_UNARY_FOREGROUND}; }
    static Unary labels(const Array &labels, std::uint32_t count, float confidence,
                        std::uint32_t ignore = GENSEG_NONE) {
        Unary unary(labels, GENSEG_UNARY_LABELS);
        unary.raw_.label_count = count;
        unary.raw_.confidence = confidence;
        unary.raw_.ignore = ignore;
        return unary;
    }

    std::size_t label_count() const {
        if (raw_.kind == GENSEG_UNARY_FOREGROUND) return 2;
        if (raw_.kind == GENSEG_UNARY_LABELS) return raw_.label_count;
        return values_.shape[std::clamp<std::size_t>(values_.rank, 1, GENSEG_MAX_RANK) - 1];
    }

    /// Points into this object.
    GensegUnary raw() const {
        GensegUnary unary = raw_;
        unary.values = &values_;
        return unary;
    }

  private:
    Unary(const Array &values, std::uint32_t kind) : values_(values) { raw_.kind = kind; }
    Array values_;
    detail::Settings<GensegUnary, genseg_unary_init> raw_;
};

/// Mean-field inference, step by step.
class Inference : public Handle<GensegInference, genseg_inference_free> {
  public:
    Inference(Raw *owned, std::size_t points, std::size_t labels) : Handle(owned), points_(points), labels_(labels) {}

    void step(const Run &run = {}) {
        detail::Call{run}([&](const GensegRun *raw) { return genseg_inference_step(get(), raw); });
    }
    std::vector<std::uint32_t> labels(const Run &run = {}) const {
        return detail::Call(run).fill<std::uint32_t>(points_, genseg_inference_labels, get());
    }
    std::vector<float> marginals(const Run &run = {}) const {
        return detail::Call(run).fill<float>(points_ * labels_, genseg_inference_marginals, get());
    }
    double kl_divergence(const Run &run = {}) const {
        return detail::Call(run).query<double>(genseg_inference_kl_divergence, get());
    }

  private:
    std::size_t points_, labels_;
};

/// A dense CRF over one grid, built once and used for any evidence.
class DenseCrf : public Handle<GensegCrf, genseg_crf_free> {
  public:
    /// The usual CRF of a photograph.
    explicit DenseCrf(const Image &image, const Run &run = {})
        : Handle(detail::Call(run).query<Raw *>(genseg_crf_for_image, &image)), points_(image.width * image.height) {}

    DenseCrf(const Grid &grid, const std::vector<Kernel> &kernels, const Run &run = {})
        : Handle(detail::Call(run).query<Raw *>(genseg_crf_new, &grid, raw(kernels).data(), kernels.size())) {
        for (std::uint32_t axis = 0; axis < grid.rank; ++axis) points_ *= grid.shape[axis];
    }

    /// The most likely label of each point.
    std::vector<std::uint32_t> labels(const Unary &unary, std::size_t iterations = GENSEG_DEFAULT_ITERATIONS,
                                      const Run &run = {}) const {
        const GensegUnary raw = unary.raw();
        return detail::Call(run).fill<std::uint32_t>(points_, genseg_crf_labels, get(), &raw, iterations);
    }

    /// The probability of each label at each point, with the labels on the last axis.
    std::vector<float> marginals(const Unary &unary, std::size_t iterations = GENSEG_DEFAULT_ITERATIONS,
                                 const Run &run = {}) const {
        const GensegUnary raw = unary.raw();
        return detail::Call(run).fill<float>(points_ * unary.label_count(), genseg_crf_marginals, get(), &raw,
                                             iterations);
    }

    Inference start(const Unary &unary, const Run &run = {}) const {
        const GensegUnary raw = unary.raw();
        return {detail::Call(run).query<GensegInference *>(genseg_crf_start, get(), &raw), points_,
                unary.label_count()};
    }

  private:
    static std::vector<GensegKernel> raw(const std::vector<Kernel> &kernels) {
        std::vector<GensegKernel> all;
        for (const Kernel &kernel : kernels) {
            GensegKernel &raw = all.emplace_back(detail::Settings<GensegKernel, genseg_kernel_init>());
            raw.spatial_sigmas = kernel.spatial_sigmas.data();
            raw.spatial_sigma_count = kernel.spatial_sigmas.size();
            raw.guide = detail::pointer(kernel.guide);
            raw.guide_sigmas = kernel.guide_sigmas.data();
            raw.guide_sigma_count = kernel.guide_sigmas.size();
            raw.compatibility = detail::pointer(kernel.compatibility);
            raw.weight = kernel.weight;
            raw.normalization = kernel.normalization;
        }
        return all;
    }

    std::size_t points_ = 1;
};

} // namespace genseg
