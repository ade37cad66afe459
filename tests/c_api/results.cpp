// Writes what each stage gives for a photograph, for tests/capi_agreement.rs to compare with Rust's.
//
//     results FOLDER PHOTO MODEL_FILE
#include <iterator>

#include "support.hpp"

using namespace genseg;

int main(int argc, char **argv) {
    CHECK(argc == 4);
    const Saver save{argv[1]};
    const Picture photo(argv[2]);
    const Image image = photo.image();
    CHECK(fails(GENSEG_ERROR_IO, "limit", [&] { Picture(argv[2], 1000); }));
    const Threads threads(2);

    std::ifstream file(argv[3], std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    const Weights weights(bytes.data(), bytes.size());
    const RepresentationNet net(weights);

    save("by-name", Segmenter("fast").segment(image, {}, threads));
    save("by-path", Segmenter(argv[3]).segment(image, Granularity::regions(40)));
    SegmenterParams params;
    params.detail = 0.7f;
    params.min_size = 300;
    for (const std::uint32_t method : {GENSEG_METHOD_HIERARCHY, GENSEG_METHOD_DGS, GENSEG_METHOD_DGS_UNARY}) {
        params.method = method;
        save("method-" + std::to_string(method),
             Segmenter(net, params).segment(image, Granularity::level(0.3f), threads));
    }

    const Representation seen = std::move(net.represent_batch({Drawing().image(), image}, threads)[1]);
    const GensegMaps maps = seen.maps();
    save("embedding", maps.embedding.data, maps.embedding.bytes);
    const Representation copy(maps.embedding, maps.cell_size, maps.distance, maps.edges);
    const Hierarchy hierarchy = HierarchyBuilder(weights).build({image, copy});
    save("contours", hierarchy.contour_map());
    const GensegRegion region = hierarchy.region(7);
    save("mean", region.embedding, region.channels * sizeof(float));

    const Labels seeds = SeedGenerator(weights).generate(copy.maps().distance);
    const Labels merged = SeedMerger(weights).link(seeds, seen).merge(0.5f);
    const std::vector<float> probabilities = LikelihoodModel(weights).evaluate(merged, seen).probabilities();
    save("seeds", seeds);
    save("merged", merged);
    save("crf",
         DenseCrf(image).labels(Unary::probabilities({probabilities, {image.height, image.width, merged.count}})));
}
