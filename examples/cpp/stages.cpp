// The four stages of Deep Generic Segmentation, one by one. genseg::Segmenter does the like in one call.
//
//     c++ -std=c++17 stages.cpp $(pkg-config --cflags --libs genseg) -o stages
//     ./stages photo.jpg
#include <iostream>

#include <genseg.hpp>

int main(int argc, char **argv) try {
    if (argc != 2) {
        std::cerr << "usage: " << argv[0] << " PHOTO\n";
        return 2;
    }
    const genseg::Picture photo(argv[1]);
    const genseg::Image image = photo.image();
    const genseg::Weights model("fast");
    const genseg::Threads threads;

    // 1. The network gives an embedding, the distance to the nearest boundary, and edge strength.
    const genseg::Representation seen = genseg::RepresentationNet(model).represent(image, threads);
    std::cout << "an embedding of " << seen.maps().embedding.shape[2] << " channels\n";

    // 2. Seeds are patches that lie far from every boundary.
    const genseg::Labels seeds = genseg::SeedGenerator(model).generate(seen.maps().distance, threads);
    std::cout << seeds.count << " seeds\n";

    // 3. Seeds of one segment merge.
    const genseg::Labels merged = genseg::SeedMerger(model).link(seeds, seen, threads).merge(0.5f);
    std::cout << merged.count << " after merging\n";

    // 4. Each pixel gets a probability for each seed, and the CRF settles the borders.
    const std::vector<float> probabilities =
        genseg::LikelihoodModel(model).evaluate(merged, seen, threads).probabilities();
    const auto unary = genseg::Unary::probabilities({probabilities, {image.height, image.width, merged.count}});
    const std::vector<std::uint32_t> labels =
        genseg::DenseCrf(image, threads).labels(unary, GENSEG_DEFAULT_ITERATIONS, threads);
    std::cout << genseg::Labels({labels, {image.height, image.width}}).count << " regions\n";
} catch (const genseg::Error &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
