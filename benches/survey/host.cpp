// The worker that calls the library from C++, as rust.rs does from Rust. worker.rs has the protocol.
#include <chrono>
#include <fstream>
#include <iostream>

#include <genseg.hpp>

using namespace genseg;

namespace {

template <class Work> double shortest_ms(Work work) {
    using Clock = std::chrono::steady_clock;
    auto shortest = Clock::duration::max();
    for (const auto start = Clock::now(); Clock::now() - start < std::chrono::milliseconds(40);) {
        const auto call = Clock::now();
        work();
        shortest = std::min(shortest, Clock::now() - call);
    }
    return std::chrono::duration<double, std::milli>(shortest).count();
}

/// The values of a .npy file, which follow its header.
std::vector<float> read_floats(const std::string &path, std::size_t count) {
    std::vector<float> values(count);
    const auto bytes = static_cast<std::streamsize>(count * sizeof(float));
    std::ifstream file(path, std::ios::binary);
    file.exceptions(std::ios::failbit);
    file.seekg(-bytes, std::ios::end).read(reinterpret_cast<char *>(values.data()), bytes);
    return values;
}

double time_stage(const std::string &task, const Weights &model, const Representation &seen, const Run &run) {
    const SeedGenerator generator(model);
    const SeedMerger merger(model);
    const LikelihoodModel likelihoods(model);
    const Labels seeds = generator.generate(seen.maps().distance, run);
    const auto merge = [&] { return merger.link(seeds, seen, run).merge(0.5f); };
    const Labels merged = merge();
    if (task == "seeds") return shortest_ms([&] { generator.generate(seen.maps().distance, run); });
    if (task == "merge") return shortest_ms(merge);
    return shortest_ms([&] { likelihoods.evaluate(merged, seen, run).most_likely(); });
}

double time_task(const std::string &task, const Weights &model, const RepresentationNet &network, const Image &image,
                 const std::string &array, const Run &run) {
    SegmenterParams params;
    if (task == "dgs") params.method = GENSEG_METHOD_DGS;
    if (task == "dgs-unary") params.method = GENSEG_METHOD_DGS_UNARY;
    const Segmenter segmenter(network, params);
    if (task == "hierarchy" || task == "dgs" || task == "dgs-unary")
        return shortest_ms([&] { segmenter.segment(image, {}, run); });
    if (task == "network") return shortest_ms([&] { network.represent(image, run); });
    if (task == "seeds" || task == "merge" || task == "likelihoods")
        return time_stage(task, model, network.represent(image, run), run);
    if (task == "crf") {
        const std::size_t labels = 21;
        const std::vector<float> logits = read_floats(array, image.height * image.width * labels);
        const Unary unary = Unary::logits({logits, {image.height, image.width, labels}});
        return shortest_ms([&] { DenseCrf(image, run).labels(unary, GENSEG_DEFAULT_ITERATIONS, run); });
    }
    if (task == "linkage") {
        const std::vector<float> edges = read_floats(array, image.height * image.width);
        return shortest_ms([&] { HierarchyBuilder().build(Array(edges, {image.height, image.width}), run); });
    }
    if (task == "cut") {
        const Hierarchy hierarchy = segmenter.hierarchy(image, run);
        return shortest_ms([&] { hierarchy.cut(); });
    }
    if (task == "contours") return shortest_ms([&] { segmenter.hierarchy(image, run).contour_map(run); });
    const SceneBuilder builder(network);
    if (task == "propose") {
        const Proposer proposer;
        return shortest_ms([&] { proposer.propose(builder.build(image, run), 1000, run); });
    }
    if (task != "detect") throw std::invalid_argument("no task is named " + task);
    const Detector detector;
    return shortest_ms([&] { detector.detect(builder.build(image, run), run); });
}

} // namespace

int main(int, char **argv) {
    const Weights model(argv[2]);
    const RepresentationNet network(model);
    std::size_t count;
    for (std::string path; std::getline(std::cin >> count >> std::ws, path);) {
        const Picture picture(path);
        std::cout << time_task(argv[1], model, network, picture.image(), path + ".npy", Threads(count)) << std::endl;
    }
}
