// The library as a guest in a Linux process: its threads, the host's threads, memory, and fork.
//
//     process CALLS
#include <atomic>
#include <fstream>
#include <thread>

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.hpp"

using namespace genseg;

static std::atomic<int> threads_started;

// Counts every thread, however short its life.
extern "C" int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                              void *argument) noexcept {
    ++threads_started;
    return reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"))(thread, attributes, start,
                                                                                           argument);
}

static double resident_mb() {
    double pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * double(sysconf(_SC_PAGESIZE)) / 1e6;
}

static void only_the_threads_asked_for_start() {
    const Drawing drawing;
    for (const std::size_t count : {1, 3}) {
        const Threads threads(count);
        for (const std::uint32_t method : {GENSEG_METHOD_HIERARCHY, GENSEG_METHOD_DGS}) {
            SegmenterParams params;
            params.method = method;
            Segmenter("fast", params).segment(drawing.image(), {}, threads);
        }
        CHECK(threads.count() == count && threads_started == (count == 1 ? 0 : 3));
    }
}

static void eight_threads_share_one_model(std::size_t calls) {
    const RepresentationNet net{Weights("fast")};
    const Segmenter segmenters[] = {Segmenter(net, coarse()), Segmenter(net, coarse(GENSEG_METHOD_DGS))};
    const Drawing drawings[] = {Drawing(0), Drawing(20), Drawing(40)};
    const auto job = [&](std::size_t call, const Run &run) {
        return segmenters[call % 2].segment(drawings[call % 3].image(), Granularity::level(0.2f), run);
    };
    std::vector<Labels> expected;
    for (std::size_t call = 0; call < 6; ++call) expected.push_back(job(call, {}));
    CHECK(!same(expected[0], expected[2]));

    const Threads pool(2);
    std::vector<double> resident(calls);
    std::atomic<std::size_t> next{0};
    std::vector<std::thread> hosts;
    for (int host = 0; host < 8; ++host) {
        hosts.emplace_back([&, run = host % 2 ? Run(pool) : Run()] {
            for (std::size_t call; (call = next++) < calls;) {
                CHECK(same(job(call, run), expected[call % 6]));
                resident[call] = resident_mb();
            }
        });
    }
    for (std::thread &host : hosts) host.join();

    const auto middle = resident.begin() + calls / 2;
    const double early = *std::max_element(resident.begin(), middle), late = *std::max_element(middle, resident.end());
    printf("%zu calls on eight threads: at most %.0f MB in the first half, %.0f MB in the second\n", calls, early,
           late);
    // A short run ends before the allocator settles. Leaking only the labels would add 38 MB in 500 calls.
    CHECK(calls < 1000 || late < early + 16);
}

static void a_forked_child_starts_afresh() {
    const Drawing drawing;
    std::optional<Threads> threads(std::in_place, 2);
    const Segmenter inherited("fast", coarse());
    const Labels expected = inherited.segment(drawing.image(), {}, *threads);

    const pid_t child = fork();
    if (child == 0) {
        alarm(300); // A hang fails too.
        CHECK(
            fails(GENSEG_ERROR_INVALID_ARGUMENT, "forked", [&] { inherited.segment(drawing.image(), {}, *threads); }));
        threads.emplace(2);
        CHECK(same(Segmenter("fast", coarse()).segment(drawing.image(), {}, *threads), expected));
        CHECK(same(inherited.segment(drawing.image(), {}, *threads), expected));
        _exit(0);
    }
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0);
    CHECK(same(inherited.segment(drawing.image(), {}, *threads), expected));
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    only_the_threads_asked_for_start();
    eight_threads_share_one_model(std::stoul(argv[1]));
    a_forked_child_starts_afresh();
}
