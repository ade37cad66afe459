// Every function of genseg.h survives null for its pointers. CMakeLists.txt lists the functions from the header.
#include <cstring>
#include <type_traits>

#include "check.h"

template <class T> T null_or_one() {
    if constexpr (std::is_pointer_v<T>) {
        return nullptr;
    } else {
        return 1;
    }
}

/// An output is real, so that the call gets as far as its inputs.
template <class T> T null_input() {
    using Pointee = std::remove_pointer_t<T>;
    if constexpr (std::is_pointer_v<T> && !std::is_const_v<Pointee> && !std::is_same_v<Pointee, GensegInference>) {
        static Pointee output;
        return &output;
    } else {
        return null_or_one<T>();
    }
}

static bool names_a_null(GensegStatus status) {
    return status == GENSEG_ERROR_INVALID_ARGUMENT && std::strstr(genseg_last_error(), "is null");
}

template <class... Arguments> void probe(const char *name, GensegStatus (*function)(Arguments...)) {
    check_that(names_a_null(function(null_or_one<Arguments>()...)), name, __FILE__, __LINE__);

    const char *complete_without_inputs = "genseg_threads_new genseg_hierarchy_builder_new genseg_seed_generator_new "
                                          "genseg_seed_merger_new genseg_likelihood_model_new genseg_proposer_new "
                                          "genseg_detector_new";
    const bool needs_no_input = std::strstr(name, "_init") || std::strstr(complete_without_inputs, name);
    if (!needs_no_input) check_that(names_a_null(function(null_input<Arguments>()...)), name, __FILE__, __LINE__);
}

template <class Handle> void probe(const char *, void (*free)(Handle *)) { free(nullptr); }

static void probe(const char *name, const char *(*text)()) { check_that(text() != nullptr, name, __FILE__, __LINE__); }

int main() {
#define PROBE(function) probe(#function, function);
#include "functions.inc"
}
