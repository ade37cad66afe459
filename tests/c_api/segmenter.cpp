// The segmenter from C++: forms of an image, masks, settings, devices, limits, progress and cancellation.
#include <thread>

#include "support.hpp"

using namespace genseg;

constexpr std::size_t WIDTH = Drawing::width, HEIGHT = Drawing::height;

/// `order` spells a pixel. Rows are padded but for the last, and the buffer is exactly as long as it must be.
template <class T>
std::vector<T> recoded(const Drawing &drawing, const std::string &order, T white, std::size_t stride) {
    std::vector<T> samples((HEIGHT - 1) * stride + WIDTH * order.size(), T(0));
    for (std::size_t pixel = 0; pixel < WIDTH * HEIGHT; ++pixel) {
        T *target = &samples[pixel / WIDTH * stride + pixel % WIDTH * order.size()];
        for (const char channel : order) {
            const std::size_t from = std::string("RGB").find(channel);
            *target++ = channel == 'A'   ? white
                        : channel == 'X' ? T(0)
                                         : T(drawing.rgb[3 * pixel + from] * (white / 255.0));
        }
    }
    return samples;
}

template <class T> void every_layout_gives_the_same_labels(const Segmenter &segmenter, T white) {
    const Drawing drawing;
    const Granularity three = Granularity::regions(3);
    const Labels expected = segmenter.segment(drawing.image(), three);
    CHECK(expected.count == 3 && expected(50, 40) == 1 && expected(150, 40) == 0 && expected(50, 110) == 2);

    const std::pair<std::string, Layout> layouts[] = {{"RGB", Layout::Rgb},   {"BGR", Layout::Bgr},
                                                      {"RGBA", Layout::Rgba}, {"BGRA", Layout::Bgra},
                                                      {"RGBX", Layout::Rgbx}, {"BGRX", Layout::Bgrx}};
    // Fine regions show a swap of channels, which the three shapes would survive.
    const Labels fine = segmenter.segment(drawing.image(), Granularity::level(0));
    const std::size_t stride = 4 * WIDTH + 5;
    for (const auto &[order, layout] : layouts) {
        const std::vector<T> samples = recoded(drawing, order, white, stride);
        CHECK(
            same(segmenter.segment({samples, WIDTH, HEIGHT, layout, stride * sizeof(T)}, Granularity::level(0)), fine));
    }
    const std::vector<T> grey = recoded(drawing, "R", white, stride),
                         tripled = recoded(drawing, "RRR", white, 3 * WIDTH);
    CHECK(same(segmenter.segment({grey, WIDTH, HEIGHT, Layout::Grey, stride * sizeof(T)}),
               segmenter.segment({tripled, WIDTH, HEIGHT, Layout::Rgb})));
}

void a_mask_leaves_pixels_out(const RepresentationNet &net, std::uint32_t method) {
    const std::size_t stride = WIDTH + 3;
    std::vector<std::uint8_t> inside(HEIGHT * stride);
    for (std::size_t at = 0; at < inside.size(); ++at) inside[at] = at % stride < 100 ? 200 : 0;
    const Array mask(inside, {HEIGHT, WIDTH}, {stride});
    const Labels labels = Segmenter(net, coarse(method)).segment(Drawing().image(), {}, {}, mask);
    for (std::size_t at = 0; at < WIDTH * HEIGHT; ++at) CHECK((labels.data[at] == GENSEG_NONE) == (at % WIDTH >= 100));
}

void levels_and_cuts_agree_with_segment(const Segmenter &segmenter) {
    const Drawing drawing;
    const std::vector<Labels> levels = segmenter.levels(drawing.image(), {0, 1});
    CHECK(same(levels[0], segmenter.segment(drawing.image(), Granularity::level(0))) && levels[1].count == 1);
    CHECK(same(segmenter.hierarchy(drawing.image()).cut(), segmenter.segment(drawing.image())));
    CHECK(fails(GENSEG_ERROR_INVALID_ARGUMENT, "`regions`", [] { Granularity::regions(0); }));
}

void only_auto_falls_back_to_the_cpu(const Weights &weights) {
    NetOptions options;
    options.device = {GENSEG_DEVICE_AUTO, 0};
    const std::uint32_t chosen = RepresentationNet(weights, options).device().kind;
    CHECK(chosen == GENSEG_DEVICE_CPU || chosen == GENSEG_DEVICE_CUDA);
    options.device = {GENSEG_DEVICE_CUDA, 999};
    const auto load = [&] { RepresentationNet(weights, options); };
    CHECK(fails(GENSEG_ERROR_UNSUPPORTED, "cuda:999", load) || fails(GENSEG_ERROR_DEVICE, "device 999", load));
}

void the_memory_limit_refuses_work(const Segmenter &segmenter) {
    Run run;
    run.memory_limit = 1000;
    CHECK(fails(GENSEG_ERROR_OUT_OF_MEMORY, "`memory_limit` of 1000",
                [&] { segmenter.segment(Drawing().image(), {}, run); }));
}

void a_cancel_is_the_last_step(const Segmenter &segmenter) {
    const Drawing drawing;
    const Threads threads(3);
    Run run(threads);
    std::vector<float> fractions;
    std::size_t allowed = SIZE_MAX;
    run.progress = [&, caller = std::this_thread::get_id()](float fraction) {
        CHECK(std::this_thread::get_id() == caller);
        fractions.push_back(fraction);
        return fractions.size() < allowed ? Flow::Continue : Flow::Cancel;
    };
    const Labels expected = segmenter.segment(drawing.image(), {}, run);
    CHECK(std::is_sorted(fractions.begin(), fractions.end()) && fractions.front() >= 0 && fractions.back() == 1);
    const std::size_t steps = fractions.size();
    CHECK(steps >= 10);

    for (allowed = 1; allowed <= steps; allowed += 1 + steps / 16) {
        fractions.clear();
        CHECK(fails(GENSEG_ERROR_CANCELLED, "cancelled", [&] { segmenter.segment(drawing.image(), {}, run); }));
        CHECK(fractions.size() == allowed);
    }

    run.progress = [](float fraction) { return fraction < 0.5f ? Flow::Continue : throw 42; };
    int caught = 0;
    try {
        segmenter.segment(drawing.image(), {}, run);
    } catch (int thrown) {
        caught = thrown;
    }
    CHECK(caught == 42 && same(segmenter.segment(drawing.image()), expected));
}

int main() {
    const Weights weights("fast");
    // It outlives the network that it was made from.
    const Segmenter segmenter(RepresentationNet(weights), coarse());
    every_layout_gives_the_same_labels<std::uint8_t>(segmenter, 255);
    every_layout_gives_the_same_labels<std::uint16_t>(segmenter, 65535);
    every_layout_gives_the_same_labels<float>(segmenter, 1);
    levels_and_cuts_agree_with_segment(segmenter);
    the_memory_limit_refuses_work(segmenter);
    only_auto_falls_back_to_the_cpu(weights);

    const RepresentationNet net(weights);
    for (const std::uint32_t method : {GENSEG_METHOD_HIERARCHY, GENSEG_METHOD_DGS, GENSEG_METHOD_DGS_UNARY}) {
        a_mask_leaves_pixels_out(net, method);
        a_cancel_is_the_last_step(Segmenter(net, coarse(method)));
    }
}
