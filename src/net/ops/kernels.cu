// The GPU's kernels. Each thread makes four channels of one output and shares nothing, so the same source also
// compiles as plain C++, which is how tests run it without a GPU. -DHALF stores values in half precision; the
// arithmetic is always f32.

#ifdef __CUDACC__
#include <cuda_fp16.h>
#define INLINE static __device__ __forceinline__
#define ENTRY(name) \
    extern "C" __global__ void name(const Args a) { \
        const unsigned i = blockIdx.x * blockDim.x + threadIdx.x; \
        if (i < a.count) name##_at(a, i); \
    }
#else
#include <math.h>
#define INLINE static inline
#define ENTRY(name) \
    extern "C" void name(const Args a) { \
        for (unsigned i = 0; i < a.count; i++) name##_at(a, i); \
    }
#endif

// Mirrors `Args` in launch.rs. Channel counts are in fours.
struct Args {
    const void *in[3];
    void *out;
    unsigned count;
    int height, width, channels;
    int out_height, out_width;
    int size, stride;
    int mode;
    float factors[6];
};

#define KERNEL(name) \
    INLINE void name##_at(const Args &a, unsigned i); \
    ENTRY(name) \
    INLINE void name##_at(const Args &a, unsigned i)
#define EACH(k) _Pragma("unroll") for (int k = 0; k < 4; k++)

#ifdef HALF
typedef __half Real;
#else
typedef float Real;
#endif

template <class T> struct alignas(4 * sizeof(T)) Four { T v[4]; };
#ifdef __CUDACC__
typedef Four<float> Quad;
typedef Four<Real> Stored;
#else
// A Vec<f32> promises no more than a float's alignment.
struct Quad { float v[4]; };
typedef Quad Stored;
#endif

INLINE Quad load(const void *values, unsigned at) {
    const Stored stored = ((const Stored *)values)[at];
    Quad q;
    EACH(k) q.v[k] = stored.v[k];
    return q;
}

INLINE void store(const Args &a, unsigned at, Quad q) {
    Stored stored;
    EACH(k) stored.v[k] = q.v[k];
    ((Stored *)a.out)[at] = stored;
}

INLINE Quad splat(float value) { return Quad{{value, value, value, value}}; }
INLINE void add(Quad &sum, Quad x, Quad y) { EACH(k) sum.v[k] += x.v[k] * y.v[k]; }

// Splits the last digit, in base `base`, off an index.
INLINE int take(unsigned &index, unsigned base) {
    const unsigned rest = index / base, digit = index - rest * base;
    index = rest;
    return digit;
}

INLINE bool within(int at, int length) { return (unsigned)at < (unsigned)length; }
INLINE float clamp(float x, float low, float high) { return fminf(fmaxf(x, low), high); }

INLINE unsigned input_at(const Args &a, unsigned image, int y, int x, int c) {
    return ((image * a.height + y) * a.width + x) * a.channels + c;
}

INLINE unsigned output_pixel(const Args &a, unsigned image, int y, int x) {
    return (image * a.out_height + y) * a.out_width + x;
}

// The output position whose tap `tap` reads input position `at`, or -1. Strides are 1 or 2.
INLINE int reader(const Args &a, int at, int tap, int length) {
    const int shifted = at + a.size / 2 - tap, position = shifted >> (a.stride - 1);
    return position * a.stride == shifted && within(position, length) ? position : -1;
}

enum Activation { IDENTITY, RELU, HARD_SWISH, HARD_SIGMOID, GELU };

INLINE float hard_sigmoid(float x) { return clamp(x * (1.0f / 6) + 0.5f, 0, 1); }
INLINE float normal_below(float x) { return 0.5f + 0.5f * erff(x * 0.70710678f); }

INLINE Quad activated(Quad q, int mode) {
    if (mode == RELU) { EACH(k) q.v[k] = fmaxf(q.v[k], 0); }
    if (mode == HARD_SWISH) { EACH(k) q.v[k] *= hard_sigmoid(q.v[k]); }
    if (mode == HARD_SIGMOID) { EACH(k) q.v[k] = hard_sigmoid(q.v[k]); }
    if (mode == GELU) { EACH(k) q.v[k] *= normal_below(q.v[k]); }
    return q;
}

INLINE float slope(float x, int mode) {
    const float ramp = fabsf(x) < 3 ? 1.0f / 6 : 0;
    switch (mode) {
    case RELU: return x > 0;
    case HARD_SWISH: return hard_sigmoid(x) + x * ramp;
    case HARD_SIGMOID: return ramp;
    case GELU: return normal_below(x) + x * 0.39894228f * expf(-0.5f * x * x);
    default: return 1;
    }
}

// in: 8-bit RGB. factors: three means, three deviations.
KERNEL(pixels) {
    const unsigned char *rgb = (const unsigned char *)a.in[0] + 3 * (size_t)i;
    Quad q = splat(0);
    for (int k = 0; k < 3; k++) q.v[k] = (rgb[k] - a.factors[k]) / a.factors[3 + k];
    store(a, i, q);
}

// in: x, and optionally a row of biases and a residual.
KERNEL(finish) {
    Quad q = load(a.in[0], i);
    if (a.in[1]) add(q, load(a.in[1], i % a.channels), splat(1));
    if (a.in[2]) add(q, load(a.in[2], i), splat(1));
    store(a, i, activated(q, a.mode));
}

// in: x, dy.
KERNEL(activation_gradient) {
    const Quad x = load(a.in[0], i);
    Quad q = load(a.in[1], i);
    EACH(k) q.v[k] *= slope(x.v[k], a.mode);
    store(a, i, q);
}

// One row for each output pixel, holding the inputs under its window.
KERNEL(unfold) {
    unsigned rest = i;
    const int c = take(rest, a.channels), kx = take(rest, a.size), ky = take(rest, a.size);
    const int x = take(rest, a.out_width) * a.stride + kx - a.size / 2;
    const int y = take(rest, a.out_height) * a.stride + ky - a.size / 2;
    store(a, i, within(y, a.height) && within(x, a.width) ? load(a.in[0], input_at(a, rest, y, x, c)) : splat(0));
}

// The adjoint of `unfold`; or, given weights as well, of `depthwise`.
KERNEL(fold) {
    unsigned rest = i;
    const int c = take(rest, a.channels), x = take(rest, a.width), y = take(rest, a.height);
    Quad sum = splat(0);
    for (int ky = 0; ky < a.size; ky++) {
        const int oy = reader(a, y, ky, a.out_height);
        for (int kx = 0; oy >= 0 && kx < a.size; kx++) {
            const int ox = reader(a, x, kx, a.out_width), tap = (ky * a.size + kx) * a.channels + c;
            if (ox < 0) continue;
            const unsigned pixel = output_pixel(a, rest, oy, ox) * a.channels;
            if (a.in[1]) add(sum, load(a.in[0], pixel + c), load(a.in[1], tap));
            else add(sum, load(a.in[0], pixel * a.size * a.size + tap), splat(1));
        }
    }
    store(a, i, sum);
}

template <int SIZE> INLINE Quad depthwise_sum(const Args &a, unsigned image, int top, int left, int c) {
    Quad sum = load(a.in[1], SIZE * SIZE * a.channels + c);
#pragma unroll
    for (int tap = 0; tap < SIZE * SIZE; tap++) {
        const int y = top + tap / SIZE - SIZE / 2, x = left + tap % SIZE - SIZE / 2;
        if (within(y, a.height) && within(x, a.width))
            add(sum, load(a.in[0], input_at(a, image, y, x, c)), load(a.in[1], tap * a.channels + c));
    }
    return sum;
}

// in: x, weights. Windows are 3×3 or 5×5.
KERNEL(depthwise) {
    unsigned rest = i;
    const int c = take(rest, a.channels), x = take(rest, a.out_width) * a.stride, y = take(rest, a.out_height) * a.stride;
    const Quad sum = a.size == 3 ? depthwise_sum<3>(a, rest, y, x, c) : depthwise_sum<5>(a, rest, y, x, c);
    store(a, i, activated(sum, a.mode));
}

// in: x, dy. Gives each output row's share of the gradient, bias included.
KERNEL(depthwise_weight_gradient) {
    unsigned rest = i;
    const int taps = a.size * a.size, c = take(rest, a.channels), tap = take(rest, taps + 1);
    const int oy = take(rest, a.out_height), y = oy * a.stride + tap / a.size - a.size / 2;
    const int left = tap % a.size - a.size / 2;
    Quad sum = splat(0);
    for (int ox = 0; ox < a.out_width; ox++) {
        const int x = ox * a.stride + left;
        const Quad dy = load(a.in[1], output_pixel(a, rest, oy, ox) * a.channels + c);
        if (tap == taps) add(sum, dy, splat(1));
        else if (within(y, a.height) && within(x, a.width)) add(sum, dy, load(a.in[0], input_at(a, rest, y, x, c)));
    }
    store(a, i, sum);
}

// in: x, and optionally a second factor. Sums `width` rows of each image down to `out_width` rows.
KERNEL(sum_rows) {
    unsigned rest = i;
    const int c = take(rest, a.channels), first = take(rest, a.out_width);
    Quad sum = splat(0);
#pragma unroll 8
    for (int row = first; row < a.width; row += a.out_width) {
        const unsigned at = (rest * a.width + row) * a.channels + c;
        add(sum, load(a.in[0], at), a.in[1] ? load(a.in[1], at) : splat(1));
    }
    EACH(k) sum.v[k] *= a.factors[0];
    store(a, i, sum);
}

// in: x, scales.
KERNEL(scale_channels) {
    unsigned rest = i;
    const int c = take(rest, a.channels);
    Quad q = splat(0);
    add(q, load(a.in[0], i), load(a.in[1], rest / (a.height * a.width) * a.channels + c));
    store(a, i, q);
}

// in: x, and a map of its size (mode 0) or a 1×1 map (1).
KERNEL(add_maps) {
    unsigned rest = i;
    const int c = take(rest, a.channels);
    Quad q = load(a.in[0], i);
    add(q, load(a.in[1], a.mode ? rest / (a.height * a.width) * a.channels + c : i), splat(1));
    store(a, i, q);
}

KERNEL(max_pool) {
    unsigned rest = i;
    const int c = take(rest, a.channels), ox = take(rest, a.out_width), oy = take(rest, a.out_height);
    Quad peak = splat(-3e38f);
    for (int tap = 0; tap < 9; tap++) {
        const int y = 2 * oy + tap / 3 - 1, x = 2 * ox + tap % 3 - 1;
        if (!within(y, a.height) || !within(x, a.width)) continue;
        const Quad q = load(a.in[0], input_at(a, rest, y, x, c));
        EACH(k) peak.v[k] = fmaxf(peak.v[k], q.v[k]);
    }
    store(a, i, peak);
}

// in: x, y, dy.
KERNEL(max_pool_gradient) {
    unsigned rest = i;
    const int c = take(rest, a.channels), x = take(rest, a.width), y = take(rest, a.height);
    const Quad q = load(a.in[0], i);
    Quad total = splat(0);
    for (int oy = y / 2; oy <= (y + 1) / 2 && oy < a.out_height; oy++) {
        for (int ox = x / 2; ox <= (x + 1) / 2 && ox < a.out_width; ox++) {
            const unsigned at = output_pixel(a, rest, oy, ox) * a.channels + c;
            const Quad peak = load(a.in[1], at), dy = load(a.in[2], at);
            EACH(k) total.v[k] += q.v[k] == peak.v[k] ? dy.v[k] : 0;
        }
    }
    store(a, i, total);
}

// Each image's four interleaved sub-grids, of out_height × out_width, as four images.
KERNEL(deal) {
    unsigned rest = i;
    const int c = take(rest, a.channels), ox = take(rest, a.out_width), oy = take(rest, a.out_height);
    const int x = 2 * ox + take(rest, 2), y = 2 * oy + take(rest, 2);
    store(a, i, y < a.height && x < a.width ? load(a.in[0], input_at(a, rest, y, x, c)) : splat(0));
}

// The inverse of `deal`.
KERNEL(gather) {
    unsigned rest = i;
    const int c = take(rest, a.channels), x = take(rest, a.width), y = take(rest, a.height);
    store(a, i, load(a.in[0], output_pixel(a, 4 * rest + y % 2 * 2 + x % 2, y / 2, x / 2) * a.channels + c));
}

INLINE float source_of(int target, float step, int length) { return clamp((target + 0.5f) * step - 0.5f, 0, length - 1); }
INLINE float tent(float source, int at) { return fmaxf(1 - fabsf(source - at), 0); }

// factors: the steps in y and x.
KERNEL(resample) {
    unsigned rest = i;
    const int c = take(rest, a.channels);
    const float sx = source_of(take(rest, a.out_width), a.factors[1], a.width);
    const float sy = source_of(take(rest, a.out_height), a.factors[0], a.height);
    Quad sum = splat(0);
    EACH(corner) {
        const int y = (int)sy + corner / 2, x = (int)sx + corner % 2;
        if (y < a.height && x < a.width) add(sum, load(a.in[0], input_at(a, rest, y, x, c)), splat(tent(sy, y) * tent(sx, x)));
    }
    store(a, i, sum);
}

// The first target whose source is not before `at`; targets beyond the ends read the ends.
INLINE int first_target(int at, float step, int length, int targets) {
    return at < 0 ? 0 : at >= length ? targets : (int)clamp(ceilf((at + 0.5f) / step - 0.5f), 0, targets);
}

KERNEL(resample_gradient) {
    unsigned rest = i;
    const int c = take(rest, a.channels), x = take(rest, a.width), y = take(rest, a.height);
    const float step_y = a.factors[0], step_x = a.factors[1];
    const int left = first_target(x - 1, step_x, a.width, a.out_width), right = first_target(x + 1, step_x, a.width, a.out_width);
    const int bottom = first_target(y + 1, step_y, a.height, a.out_height);
    Quad sum = splat(0);
    for (int oy = first_target(y - 1, step_y, a.height, a.out_height); oy < bottom; oy++) {
        for (int ox = left; ox < right; ox++) {
            const float weight = tent(source_of(oy, step_y, a.height), y) * tent(source_of(ox, step_x, a.width), x);
            add(sum, load(a.in[0], output_pixel(a, rest, oy, ox) * a.channels + c), splat(weight));
        }
    }
    store(a, i, sum);
}

// [image, token, query | key | value, head, channel] to [query | key | value, image, head, padded token, padded channel].
// height: images; width: tokens; out_width: padded tokens; size: heads; factors: the queries' scale.
// The first spare channel makes a query's product with a padding key very negative, which masks that key.
KERNEL(split_heads) {
    unsigned rest = i;
    const int c = take(rest, a.channels + 2), token = take(rest, a.out_width), head = take(rest, a.size);
    const int image = take(rest, a.height), part = rest;
    Quad q = splat(0);
    if (c < a.channels && token < a.width) {
        const unsigned at = (((image * a.width + token) * 3 + part) * a.size + head) * a.channels + c;
        add(q, load(a.in[0], at), splat(part == 0 ? a.factors[0] : 1));
    }
    if (c == a.channels) q.v[0] = part == 0 ? 1 : part == 1 && token >= a.width ? -3e4f : 0;
    store(a, i, q);
}

// [image, head, padded token, padded channel] to [image, token, head, channel].
KERNEL(merge_heads) {
    unsigned rest = i;
    const int c = take(rest, a.channels), head = take(rest, a.size), token = take(rest, a.width);
    store(a, i, load(a.in[0], ((rest * a.size + head) * a.out_width + token) * (a.channels + 2) + c));
}

// in: embedding, maps. One f32 for each thread: the embedding (mode 0), edges (1) or distance (2).
// width: pixels in a row; factors: the distance's scale.
KERNEL(plane) {
    float *out = (float *)a.out;
    if (a.mode == 0) {
        out[i] = ((const Real *)a.in[0])[i];
        return;
    }
    unsigned y = i;
    const int x = take(y, a.width);
    const float z = ((const Real *)a.in[1])[(y / 2 * ((a.width + 1) / 2) + x / 2) * 8 + (a.mode - 1) * 4 + y % 2 * 2 + x % 2];
    out[i] = a.mode == 1 ? 1 / (1 + expf(-z)) : a.factors[0] * (fmaxf(z, 0) + log1pf(expf(-fabsf(z))));
}
