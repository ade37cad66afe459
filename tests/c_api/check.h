/* Assertions for the tests of the C API, which stay on in every build. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include <genseg.h>

static inline void check_that(int holds, const char *claim, const char *file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: not true: %s\n  last error: %s\n", file, line, claim, genseg_last_error());
    abort();
}

#define CHECK(...) check_that((__VA_ARGS__) ? 1 : 0, #__VA_ARGS__, __FILE__, __LINE__)
