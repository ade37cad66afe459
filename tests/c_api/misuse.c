/* Every kind of bad argument gives a status and a message that names it. */
#include <math.h>
#include <string.h>

#include "check.h"

#define OK(call) CHECK((call) == GENSEG_OK)
#define FAILS(status, words, call) CHECK((call) == GENSEG_ERROR_##status && strstr(genseg_last_error(), words))
#define INVALID(words, call) FAILS(INVALID_ARGUMENT, words, call)

enum { WIDTH = 8, HEIGHT = 6, PIXELS = WIDTH * HEIGHT };
static float floats[PIXELS * 3];
static const GensegImage IMAGE = {floats, sizeof floats, WIDTH, HEIGHT, 0, GENSEG_LAYOUT_RGB, GENSEG_TYPE_F32};
static const GensegArray MAP = {floats, PIXELS * sizeof(float), GENSEG_TYPE_F32, 2, {HEIGHT, WIDTH}, {0}};

static void bad_images(const GensegSegmenter *segmenter) {
    GensegImage image;
    GensegLabels *labels;
#define REFUSED(words, change)                                                                                         \
    image = IMAGE, change, labels = (GensegLabels *)&image;                                                            \
    INVALID(words, genseg_segmenter_segment(segmenter, &image, NULL, NULL, NULL, &labels));                            \
    CHECK(labels == NULL)
    REFUSED("`image.data` is null", image.data = NULL);
    REFUSED("not aligned", image.data = (const char *)floats + 1);
    REFUSED("need 144", image.bytes -= 1);
    REFUSED("more than memory can hold", image.bytes = SIZE_MAX);
    REFUSED("empty", image.width = 0);
    REFUSED("above the limit", image.height = SIZE_MAX / 2 + 1);
    REFUSED("a row holds", image.row_stride = 4);
    REFUSED("no multiple of 4", image.row_stride = 97);
    REFUSED("has 144 samples", image.row_stride = (size_t)-96);
    REFUSED("GENSEG_LAYOUT_", image.layout = 0);
    REFUSED("GENSEG_TYPE_", image.sample_type = 99);
    REFUSED("must have GENSEG_TYPE_U8", image.sample_type = GENSEG_TYPE_U32);
    REFUSED("NaN at [0, 1]", floats[4] = NAN);
    floats[4] = 0;
#undef REFUSED
    const GensegArray small_mask = {floats, sizeof floats, GENSEG_TYPE_U8, 2, {2, 3}, {0}};
    INVALID("`mask` is 3", genseg_segmenter_segment(segmenter, &IMAGE, &small_mask, NULL, NULL, &labels));
    const GensegGranularity too_coarse = {1.5f, 0};
    INVALID("`level`", genseg_segmenter_segment(segmenter, &IMAGE, NULL, &too_coarse, NULL, &labels));
    INVALID("`image` is null", genseg_segmenter_segment(segmenter, NULL, NULL, NULL, NULL, &labels));
    INVALID("`out` is null", genseg_segmenter_segment(segmenter, &IMAGE, NULL, NULL, NULL, NULL));

    const float levels[2] = {0.5f, -1};
    GensegLabels *each[2] = {(GensegLabels *)&image, (GensegLabels *)&image};
    INVALID("`level`", genseg_segmenter_levels(segmenter, &IMAGE, NULL, levels, 2, NULL, each));
    CHECK(each[0] == NULL && each[1] == NULL);
}

static void bad_arrays(void) {
    GensegSeedGenerator *generator;
    GensegLabels *seeds;
    GensegArray map;
    OK(genseg_seed_generator_new(NULL, NULL, &generator));
#define REFUSED(words, change)                                                                                         \
    map = MAP, change;                                                                                                 \
    INVALID(words, genseg_seed_generator_generate(generator, &map, NULL, NULL, &seeds))
    REFUSED("`distance` is null", map.data = NULL);
    REFUSED("need 192", map.bytes -= 1);
    REFUSED("must have rank 2", map.rank = 9);
    REFUSED("empty", map.shape[1] = 0);
    REFUSED("its shape and strides need", map.shape[0] = SIZE_MAX / 4);
    REFUSED("its shape and strides need", map.strides[0] = (size_t)-32);
    REFUSED("overlap", map.strides[0] = 4);
    REFUSED("no multiple of 4", map.strides[1] = 2);
    REFUSED("must have GENSEG_TYPE_F32", map.sample_type = GENSEG_TYPE_U8);
#undef REFUSED
    genseg_seed_generator_free(generator);
}

static void bad_settings(void) {
    GensegSegmenter *segmenter;
    GensegSegmenterParams params = {0};
    INVALID("struct_size of 0", genseg_segmenter_load("fast", NULL, &params, NULL, &segmenter));
    OK(genseg_segmenter_params_init(&params, sizeof params));
    params.detail = NAN;
    INVALID("`detail`", genseg_segmenter_load("fast", NULL, &params, NULL, &segmenter));
    params.method = 7;
    INVALID("GENSEG_METHOD_", genseg_segmenter_load("fast", NULL, &params, NULL, &segmenter));

    GensegNetOptions options;
    OK(genseg_net_options_init(&options, sizeof options));
    options.device.kind = 7;
    INVALID("GENSEG_DEVICE_", genseg_segmenter_load("fast", &options, NULL, NULL, &segmenter));

    GensegSeedGenerator *generator;
    GensegSeedGeneratorParams scales;
    OK(genseg_seed_generator_params_init(&scales, sizeof scales, NULL));
    scales.radius_count = GENSEG_MAX_SCALES + 1;
    INVALID("`radius_count`", genseg_seed_generator_new(NULL, &scales, &generator));

    GensegDetector *detector;
    GensegDetectorParams steps;
    OK(genseg_detector_params_init(&steps, sizeof steps));
    steps.refinement = 3;
    INVALID("GENSEG_REFINEMENT_", genseg_detector_new(NULL, &steps, &detector));
    steps.scoring = 2;
    INVALID("GENSEG_SCORING_", genseg_detector_new(NULL, &steps, &detector));

    GensegThreads *threads;
    INVALID("limit", genseg_threads_new(SIZE_MAX, &threads));
}

/* Hosts that were compiled against another release have shorter or longer structs. */
static void other_struct_sizes(void) {
    GensegHierarchyBuilder *builder;
    GensegHierarchyParams *older = malloc(sizeof(size_t));
    OK(genseg_hierarchy_params_init(older, sizeof(size_t)));
    OK(genseg_hierarchy_builder_new(NULL, older, &builder));
    genseg_hierarchy_builder_free(builder);
    free(older);

    struct {
        GensegHierarchyParams known;
        size_t added;
    } newer = {{0}, 1};
    OK(genseg_hierarchy_params_init(&newer.known, sizeof newer));
    OK(genseg_hierarchy_builder_new(NULL, &newer.known, &builder));
    genseg_hierarchy_builder_free(builder);
    newer.added = 1;
    INVALID("upgrade", genseg_hierarchy_builder_new(NULL, &newer.known, &builder));
    INVALID("struct_size of 3", genseg_hierarchy_params_init(&newer.known, 3));
}

static void bad_models(void) {
    GensegWeights *weights;
    FAILS(IO, "fast", genseg_weights_load("no such model \xff", &weights));
    FAILS(BAD_WEIGHTS, "damaged", genseg_weights_from_memory(floats, sizeof floats, &weights));
    FAILS(BAD_WEIGHTS, "damaged", genseg_weights_from_memory(NULL, 0, &weights));
    INVALID("`data` is null", genseg_weights_from_memory(NULL, 9, &weights));
}

static void bad_crfs(void) {
    GensegGrid grid = {2, {0}, {HEIGHT, WIDTH}};
    GensegKernel kernels[2];
    GensegCrf *crf;
    const float sigma = 3;
    OK(genseg_kernel_init(&kernels[0], sizeof *kernels));
    kernels[1] = kernels[0];
    kernels[0].spatial_sigma_count = 1;
    INVALID("`spatial_sigmas` is null", genseg_crf_new(&grid, kernels, 1, NULL, &crf));
    kernels[0].spatial_sigmas = &sigma;
    INVALID("spatial sigmas, a guide, or both", genseg_crf_new(&grid, kernels, 2, NULL, &crf));
    kernels[1] = kernels[0], kernels[1].normalization = 4;
    INVALID("GENSEG_NORMALIZATION_", genseg_crf_new(&grid, kernels, 2, NULL, &crf));
    INVALID("`kernels` is null", genseg_crf_new(&grid, NULL, 1, NULL, &crf));
    grid.rank = 4;
    INVALID("rank", genseg_crf_new(&grid, kernels, 1, NULL, &crf));
    grid.rank = 2;
    OK(genseg_crf_new(&grid, kernels, 1, NULL, &crf));

    GensegUnary unary;
    uint32_t labels[PIXELS] = {7};
    OK(genseg_unary_init(&unary, sizeof unary));
    INVALID("`unary.values` is null", genseg_crf_labels(crf, &unary, 1, NULL, labels, PIXELS));
    unary.values = &MAP, unary.kind = 5;
    INVALID("GENSEG_UNARY_", genseg_crf_labels(crf, &unary, 1, NULL, labels, PIXELS));
    unary.kind = GENSEG_UNARY_FOREGROUND;
    INVALID("`capacity` is 47", genseg_crf_labels(crf, &unary, 1, NULL, labels, PIXELS - 1));
    INVALID("has 96 values", genseg_crf_marginals(crf, &unary, 1, NULL, floats, PIXELS));
    INVALID("`out` is null", genseg_crf_labels(crf, &unary, 1, NULL, NULL, PIXELS));
    CHECK(labels[0] == 7);
    OK(genseg_crf_labels(crf, &unary, 1, NULL, labels, PIXELS));
    CHECK(labels[0] == 0);
    genseg_crf_free(crf);
}

static void bad_hierarchies(void) {
    GensegHierarchyBuilder *builder;
    GensegHierarchy *hierarchy;
    GensegSource source;
    OK(genseg_hierarchy_builder_new(NULL, NULL, &builder));
    OK(genseg_source_init(&source, sizeof source));
    INVALID("edges alone", genseg_hierarchy_builder_build(builder, &source, NULL, &hierarchy));
    source.edges = &MAP;
    OK(genseg_hierarchy_builder_build(builder, &source, NULL, &hierarchy));

    GensegRegion region;
    uint32_t leaf;
    uint8_t mask[PIXELS];
    INVALID("`region`", genseg_hierarchy_region(hierarchy, GENSEG_NONE, &region));
    INVALID("outside the image", genseg_hierarchy_leaf_at(hierarchy, WIDTH, 0, &leaf));
    INVALID("`capacity`", genseg_hierarchy_mask(hierarchy, 0, mask, PIXELS - 1));
    INVALID("`capacity`", genseg_hierarchy_contour_map(hierarchy, NULL, floats, PIXELS * 3));
    genseg_hierarchy_free(hierarchy);
    genseg_hierarchy_builder_free(builder);
}

int main(void) {
    char version[32];
    sprintf(version, "%d.%d.%d", GENSEG_VERSION_MAJOR, GENSEG_VERSION_MINOR, GENSEG_VERSION_PATCH);
    CHECK(strcmp(genseg_version(), version) == 0 && strcmp(genseg_last_error(), "") == 0);

    GensegSegmenter *segmenter;
    OK(genseg_segmenter_load("fast", NULL, NULL, NULL, &segmenter));
    bad_images(segmenter);
    genseg_segmenter_free(segmenter);
    bad_arrays();
    bad_settings();
    other_struct_sizes();
    bad_models();
    bad_crfs();
    bad_hierarchies();
    return 0;
}
