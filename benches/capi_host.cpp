// The C++ side of benches/capi.rs: a host that uses genseg.hpp, built as a module so that both sides run in turn
// in one process. Each function copies its labels to `labels` unless that is null.
#include <chrono>

#include <genseg.hpp>

namespace {

const genseg::Segmenter &segmenter() {
    static const genseg::Segmenter segmenter("fast");
    return segmenter;
}

const genseg::Threads &threads() {
    static const genseg::Threads threads(2);
    return threads;
}

genseg::Image borrow(const std::uint8_t *rgb, std::size_t width, std::size_t height) {
    return {rgb, width * height * 3, width, height, genseg::Layout::Rgb};
}

} // namespace

extern "C" void segment(const std::uint8_t *rgb, std::size_t width, std::size_t height, std::uint32_t *labels) {
    const genseg::Labels found = segmenter().segment(borrow(rgb, width, height), {}, threads());
    if (labels) std::copy(found.begin(), found.end(), labels);
}

extern "C" void refine(const std::uint8_t *rgb, std::size_t width, std::size_t height, const float *logits,
                       std::size_t count, std::uint32_t *labels) {
    const genseg::Array values(logits, width * height * count * sizeof(float), {height, width, count});
    const auto found = genseg::DenseCrf(borrow(rgb, width, height), threads())
                           .labels(genseg::Unary::logits(values), GENSEG_DEFAULT_ITERATIONS, threads());
    if (labels) std::copy(found.begin(), found.end(), labels);
}

/// The longest time without a progress report, which is the longest that a cancel can wait.
extern "C" double longest_step_ms(const std::uint8_t *rgb, std::size_t width, std::size_t height) {
    using Clock = std::chrono::steady_clock;
    std::chrono::duration<double, std::milli> longest{};
    auto last = Clock::now();
    genseg::Run run(threads());
    run.progress = [&](float) {
        const auto now = Clock::now();
        longest = std::max<decltype(longest)>(longest, now - last);
        last = now;
        return genseg::Flow::Continue;
    };
    segmenter().segment(borrow(rgb, width, height), {}, run);
    return longest.count();
}
