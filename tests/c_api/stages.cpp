// Each stage alone on the host's own arrays, with no model, in cases whose answers are known.
#include <cmath>

#include "support.hpp"

using namespace genseg;

constexpr std::size_t WIDTH = 60, HEIGHT = 40;

/// An array whose rows are all alike.
template <class T, class Column> std::vector<T> columns(Column value) {
    std::vector<T> values(WIDTH * HEIGHT);
    for (std::size_t at = 0; at < values.size(); ++at) values[at] = T(value(int(at % WIDTH)));
    return values;
}

template <class T> Array plane(const std::vector<T> &values) { return {values, {HEIGHT, WIDTH}}; }

/// A strong boundary after column 19, and a faint one after column 39.
const auto EDGES = columns<float>([](int x) { return x == 19 ? 0.9 : x == 39 ? 0.1 : 0; });
const auto LEFT_OF_30 = columns<std::uint8_t>([](int x) { return x < 30; });

void seeds_are_found_merged_and_grown() {
    const auto distance = columns<float>([](int x) { return std::min(std::abs(x - 19), std::abs(x - 39)); });
    const Labels seeds = SeedGenerator().generate(plane(distance));
    CHECK(seeds.count == 3 && seeds(19, 0) == GENSEG_NONE);
    CHECK(SeedGenerator().generate(plane(distance), {}, plane(LEFT_OF_30)).count == 2);

    SeedGeneratorParams params;
    params.edge_levels[0] = 0.5f;
    params.edge_level_count = 1;
    CHECK(SeedGenerator(params).generate_from_edges(plane(EDGES)).count == 2);

    const auto embedding = columns<float>([](int x) { return x < 20 ? 0 : 3; });
    const Representation seen({embedding, {HEIGHT, WIDTH, 1}}, 1, std::nullopt, plane(EDGES));
    const LinkedSeeds linked = SeedMerger().link(seeds, seen);
    const Labels merged = linked.merge(0.5f);
    CHECK(linked.merge(0).count == 3 && merged.count == 2 && merged(30, 0) == merged(50, 0));

    const Likelihoods likelihoods = LikelihoodModel().evaluate(merged, seen);
    const std::vector<float> probabilities = likelihoods.probabilities();
    CHECK(likelihoods.most_likely()[39] == merged(50, 0));
    CHECK(probabilities.size() == WIDTH * HEIGHT * 2 && probabilities[2 * 39 + merged(50, 0)] > 0.99f);
}

void a_hierarchy_is_built_cut_and_walked() {
    const Hierarchy hierarchy = HierarchyBuilder().build(plane(EDGES));
    const Cut cut = hierarchy.cut(Granularity::regions(3));
    CHECK(hierarchy.cut().count == 2 && cut(40, 0) == 2);
    CHECK(cut.touching() == std::vector<std::array<std::uint32_t, 2>>{{0, 1}, {1, 2}});

    const std::uint32_t clicked = hierarchy.leaf_at(25, 10), grown = hierarchy.grow(clicked);
    const GensegRegion leaf = hierarchy.region(clicked), parent = hierarchy.region(grown);
    CHECK(cut.regions()[1] == clicked && leaf.parent == grown && leaf.children[0] == GENSEG_NONE);
    CHECK(leaf.bounds.x == 20 && leaf.bounds.y == 0 && leaf.bounds.width == 20 && leaf.bounds.height == HEIGHT);
    CHECK(parent.area == 40 * HEIGHT && hierarchy.mask(grown) == columns<std::uint8_t>([](int x) { return x >= 20; }));

    const GensegTree tree = hierarchy.tree();
    CHECK(tree.region_count == 5 && tree.parents[4] == GENSEG_NONE && tree.levels[grown] == parent.level);
    CHECK(hierarchy.contour_map()[(2 * WIDTH + 1) + 2 * 40] == parent.level);
    const std::vector<std::uint8_t> shrunk = {0, 1, 2};
    CHECK(hierarchy.refit({shrunk, {1, 3}}).cut()(2, 0) == 1);

    const auto stripes = columns<std::uint16_t>([](int x) { return x / 5; });
    Source source(plane(EDGES));
    source.superpixels = plane(stripes);
    source.mask = plane(LEFT_OF_30);
    const Hierarchy masked = HierarchyBuilder().build(source);
    CHECK(masked.tree().leaves.count == 6 && masked.leaf_at(45, 0) == GENSEG_NONE);
    CHECK(HierarchyBuilder().build(Drawing().image()).cut(Granularity::regions(3))(50, 110) == 2);
}

void regions_of_a_scene_are_masked_and_suppressed() {
    const auto features = columns<float>([](int x) { return x < 20 ? 1 : 5; });
    const Scene scene(HierarchyBuilder().build(plane(EDGES)), plane(EDGES), {features, {HEIGHT, WIDTH, 1}});
    const Array means = scene.features();
    CHECK(means.shape[0] == 3 && std::abs(static_cast<const float *>(means.data)[2] - 5) < 1e-3);

    const ObjectMask left = scene.mask(plane(columns<std::uint8_t>([](int x) { return x < 24; })));
    const ObjectMask wide = scene.mask(plane(columns<std::uint8_t>([](int x) { return x < 36; })));
    CHECK(left.object().pixels() == columns<std::uint8_t>([](int x) { return x < 20; }));
    CHECK(wide.object().superpixels() == std::vector<std::uint32_t>{0, 1} && wide.object().info().area == 40 * HEIGHT);

    const Objects kept = suppress({left.object(0, 0.5f), wide.object(0, 0.9f), left.object(1, 0.7f)}, 0.4f);
    CHECK(kept.size() == 2 && kept[0].info().bounds.width == 40 && kept[1].class_index == 1 && kept[1].score == 0.7f);
    CHECK(suppress({left.object(0, 0.5f), wide.object(0, 0.9f)}, 0.5f).size() == 2);
    CHECK(suppress({}, 0).size() == 0);
}

// The picture turns bright at column 20, but the evidence changes at column 17.
const auto GREY = columns<std::uint8_t>([](int x) { return x < 20 ? 30 : 200; });
const auto FOREGROUND = columns<float>([](int x) { return x < 17 ? 0.2 : 0.8; });
const auto SNAPPED = columns<std::uint32_t>([](int x) { return x >= 20; });

void every_kind_of_evidence_snaps_to_the_edge() {
    const DenseCrf crf(Image(GREY, WIDTH, HEIGHT, Layout::Grey));
    CHECK(crf.labels(Unary::foreground(plane(FOREGROUND))) == SNAPPED);
    const auto rough = columns<std::uint8_t>([](int x) { return x == 5 ? 255 : x >= 17; });
    CHECK(crf.labels(Unary::labels(plane(rough), 2, 0.8f, 255)) == SNAPPED);

    std::vector<float> planes = columns<float>([](int x) { return x < 17 ? 0.8 : 0.2; });
    planes.insert(planes.end(), FOREGROUND.begin(), FOREGROUND.end());
    const Array channels_first(planes, {HEIGHT, WIDTH, 2}, {4 * WIDTH, 4, 4 * WIDTH * HEIGHT});
    CHECK(crf.labels(Unary::probabilities(channels_first)) == SNAPPED);
    CHECK(crf.labels(Unary::logits(channels_first)) == SNAPPED);
    for (float &value : planes) value = -std::log(value);
    CHECK(crf.labels(Unary::energies(channels_first)) == SNAPPED);
}

void kernels_work_on_every_grid() {
    const Unary unary = Unary::foreground(plane(FOREGROUND));
    Kernel bilateral = Kernel::bilateral({60}, plane(GREY), {10}, 6);
    CHECK(DenseCrf(Grid::image(WIDTH, HEIGHT), {Kernel::spatial({3, 3}), bilateral}).labels(unary) == SNAPPED);
    const std::vector<float> indifferent(4, 0);
    for (const Array &compatibility : {Array(indifferent, {2}), Array(indifferent, {2, 2})}) {
        bilateral.compatibility = compatibility;
        CHECK(DenseCrf(Grid::image(WIDTH, HEIGHT), {bilateral}).labels(unary)[18] == 1);
    }

    const Array::Axes points = {WIDTH * HEIGHT}, voxels = {4, HEIGHT / 4, WIDTH};
    const DenseCrf cloud(Grid::points(WIDTH * HEIGHT), {Kernel::features({GREY, points}, {10}, 6)});
    CHECK(cloud.labels(Unary::foreground({FOREGROUND, points})) == SNAPPED);
    const DenseCrf volume(Grid::volume({4, HEIGHT / 4, WIDTH}), {Kernel::bilateral({60}, {GREY, voxels}, {10}, 6)});
    CHECK(volume.labels(Unary::foreground({FOREGROUND, voxels})) == SNAPPED);
}

void steps_add_up_to_the_whole() {
    const DenseCrf crf(Image(GREY, WIDTH, HEIGHT, Layout::Grey));
    // The evidence is a temporary, so the inference must have its own.
    Inference inference = crf.start(Unary::foreground(plane(std::vector<float>(FOREGROUND))));
    const double before = inference.kl_divergence();
    for (int step = 0; step < 3; ++step) inference.step();
    CHECK(inference.kl_divergence() < before && inference.labels() == SNAPPED);
    CHECK(inference.marginals() == crf.marginals(Unary::foreground(plane(FOREGROUND)), 3));
}

int main() {
    seeds_are_found_merged_and_grown();
    a_hierarchy_is_built_cut_and_walked();
    regions_of_a_scene_are_masked_and_suppressed();
    every_kind_of_evidence_snaps_to_the_edge();
    kernels_work_on_every_grid();
    steps_add_up_to_the_whole();
}
