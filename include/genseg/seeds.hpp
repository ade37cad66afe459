// Seeds, their merging, and the likelihoods that they give. Part of genseg.hpp.
#pragma once

#include "model.hpp"

namespace genseg {

using SeedGeneratorParams = detail::ModelSettings<GensegSeedGeneratorParams, genseg_seed_generator_params_init>;
using SeedMergerParams = detail::ModelSettings<GensegSeedMergerParams, genseg_seed_merger_params_init>;
using LikelihoodParams = detail::ModelSettings<GensegLikelihoodParams, genseg_likelihood_params_init>;

/// Finds seeds in a map of distances to the nearest boundary.
class SeedGenerator : public Handle<GensegSeedGenerator, genseg_seed_generator_free> {
  public:
    explicit SeedGenerator(const Weights &weights = {}) : SeedGenerator(SeedGeneratorParams(weights)) {}
    explicit SeedGenerator(const SeedGeneratorParams &params)
        : Handle(detail::query<Raw *>(genseg_seed_generator_new, nullptr, &params)) {}

    Labels generate(const Array &distance, const Run &run = {}, const Mask &mask = {}) const {
        return Labels(detail::Call(run).query<GensegLabels *>(genseg_seed_generator_generate, get(), &distance,
                                                              detail::pointer(mask)));
    }

    Labels generate_from_edges(const Array &edges, const Run &run = {}, const Mask &mask = {}) const {
        return Labels(detail::Call(run).query<GensegLabels *>(genseg_seed_generator_generate_from_edges, get(), &edges,
                                                              detail::pointer(mask)));
    }
};

/// Seeds with their weighed links.
class LinkedSeeds : public Handle<GensegLinkedSeeds, genseg_linked_seeds_free> {
  public:
    explicit LinkedSeeds(Raw *owned) : Handle(owned) {}

    /// Joins the links that weigh less than `threshold`: none at 0, and all at 1.
    Labels merge(float threshold) const {
        return Labels(detail::query<GensegLabels *>(genseg_linked_seeds_merge, get(), threshold));
    }
};

/// Merges seeds that lie in one segment.
class SeedMerger : public Handle<GensegSeedMerger, genseg_seed_merger_free> {
  public:
    explicit SeedMerger(const Weights &weights = {}) : SeedMerger(weights, SeedMergerParams(weights)) {}
    SeedMerger(const Weights &weights, const SeedMergerParams &params)
        : Handle(detail::query<Raw *>(genseg_seed_merger_new, weights.get(), &params)) {}

    LinkedSeeds link(const Labels &seeds, const Representation &representation, const Run &run = {},
                     const Mask &mask = {}) const {
        return LinkedSeeds(detail::Call(run).query<GensegLinkedSeeds *>(genseg_seed_merger_link, get(), seeds.get(),
                                                                        representation.get(), detail::pointer(mask)));
    }
};

/// For each pixel, the probabilities of the seeds.
class Likelihoods : public Handle<GensegLikelihoods, genseg_likelihoods_free> {
  public:
    Likelihoods(Raw *owned, const LabelView &seeds)
        : Handle(owned), pixels_(seeds.width * seeds.height), seeds_(seeds.count) {}

    /// As [row][column].
    std::vector<std::uint32_t> most_likely() const {
        std::vector<std::uint32_t> labels(pixels_);
        check(genseg_likelihoods_most_likely(get(), labels.data(), labels.size()));
        return labels;
    }

    /// As [row][column][seed].
    std::vector<float> probabilities(const Run &run = {}) const {
        return detail::Call(run).fill<float>(pixels_ * seeds_, genseg_likelihoods_probabilities, get());
    }

  private:
    std::size_t pixels_, seeds_;
};

/// Gives each pixel a probability for each seed.
class LikelihoodModel : public Handle<GensegLikelihoodModel, genseg_likelihood_model_free> {
  public:
    explicit LikelihoodModel(const Weights &weights = {}) : LikelihoodModel(LikelihoodParams(weights)) {}
    explicit LikelihoodModel(const LikelihoodParams &params)
        : Handle(detail::query<Raw *>(genseg_likelihood_model_new, nullptr, &params)) {}

    Likelihoods evaluate(const Labels &seeds, const Representation &representation, const Run &run = {},
                         const Mask &mask = {}) const {
        return {detail::Call(run).query<GensegLikelihoods *>(genseg_likelihood_model_evaluate, get(), seeds.get(),
                                                             representation.get(), detail::pointer(mask)),
                seeds};
    }
};

} // namespace genseg
