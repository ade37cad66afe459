/* genseg: splits any photograph into regions. SPDX-License-Identifier: MIT
 *
 * Start at genseg_segmenter_load. C++ programs may prefer genseg.hpp.
 *
 * Conventions
 * - A call that can fail returns a GensegStatus, and genseg_last_error() names the cause. After a failure, a
 *   handle that the call was to create is null, and every other handle is still usable.
 * - A pointer is valid for the call, for the length that comes with it. Null is an error unless the call says what
 *   it stands for; a null `run`, `params` or `options` stands for the defaults, and a null `mask` for every pixel.
 * - Inputs are borrowed for the call only, so handles may be freed in any order. Pointers that a call writes into
 *   a struct of yours point into the handle, and last as long as it does. Every _free accepts null.
 * - Handles never change, and threads may share them. GensegInference is the one exception.
 * - A struct that starts with `struct_size` is first filled by its _init: genseg_run_init(&run, sizeof run).
 * - Arrays are indexed [row][column][channel]. An output buffer is packed, and its `capacity` counts values.
 *
 * Generated from src/capi by cbindgen; do not edit.
 */

#ifndef GENSEG_H
#define GENSEG_H

#include <stddef.h>
#include <stdint.h>

#define GENSEG_VERSION_MAJOR 0
#define GENSEG_VERSION_MINOR 1
#define GENSEG_VERSION_PATCH 0

// `uint8_t`.
#define GENSEG_TYPE_U8 1

// `uint16_t`, in the machine's byte order.
#define GENSEG_TYPE_U16 2

// `uint32_t`, for labels.
#define GENSEG_TYPE_U32 3

// `float`.
#define GENSEG_TYPE_F32 4

// The most axes of an array.
#define GENSEG_MAX_RANK 4

// One sample for each pixel.
#define GENSEG_LAYOUT_GREY 1

// Red, green, blue.
#define GENSEG_LAYOUT_RGB 2

// Blue, green, red, as in OpenCV.
#define GENSEG_LAYOUT_BGR 3

// RGB and alpha. A segmenter makes each patch of fully transparent pixels a region of its own.
#define GENSEG_LAYOUT_RGBA 4

// BGR and alpha.
#define GENSEG_LAYOUT_BGRA 5

// RGB and a sample that means nothing.
#define GENSEG_LAYOUT_RGBX 6

// BGR and a sample that means nothing.
#define GENSEG_LAYOUT_BGRX 7

// The label of a pixel in no region, and the number of no region.
#define GENSEG_NONE 4294967295

// Superpixels, merged into a tree. Its levels nest.
#define GENSEG_METHOD_HIERARCHY 0

// Deep Generic Segmentation: merged seeds, likelihoods and a dense CRF. Its levels do not nest.
#define GENSEG_METHOD_DGS 1

// The same without the CRF.
#define GENSEG_METHOD_DGS_UNARY 2

// The level that best matches what people draw.
#define GENSEG_DEFAULT_LEVEL 0.5

// The CPU, on the threads of each call's run.
#define GENSEG_DEVICE_CPU 0

// A CUDA device. A build without CUDA gives `GENSEG_ERROR_UNSUPPORTED`, a machine without it `GENSEG_ERROR_DEVICE`.
#define GENSEG_DEVICE_CUDA 1

// The first CUDA device if there is one, and otherwise the CPU; `genseg_net_device` tells which.
#define GENSEG_DEVICE_AUTO 2

// The most radii, and the most edge levels, of a seed generator.
#define GENSEG_MAX_SCALES 64

// What a point sends and what it receives are divided by the root of its total similarity to all points.
#define GENSEG_NORMALIZATION_SYMMETRIC 0

// What a point sends is divided by its total similarity.
#define GENSEG_NORMALIZATION_BEFORE 1

// What a point receives is divided by its total similarity.
#define GENSEG_NORMALIZATION_AFTER 2

// Nothing is divided, so the pull grows with the number of similar points.
#define GENSEG_NORMALIZATION_NONE 3

// Floats with a last axis of labels: probabilities from 0 to 1, which need not add up to 1.
#define GENSEG_UNARY_PROBABILITIES 0

// Floats with a last axis of labels: logits, where -inf forbids a label.
#define GENSEG_UNARY_LOGITS 1

// Floats with a last axis of labels: energies such as -ln p, where +inf forbids a label.
#define GENSEG_UNARY_ENERGIES 2

// One float for each point: the probability of label 1 against label 0.
#define GENSEG_UNARY_FOREGROUND 3

// One integer for each point: a rough label.
#define GENSEG_UNARY_LABELS 4

// The number of mean-field updates that is usually enough.
#define GENSEG_DEFAULT_ITERATIONS 5

// A region's score is how well it is expected to fit an object of the class.
#define GENSEG_SCORING_OVERLAP 0

// It comes from linear SVMs, as in the paper.
#define GENSEG_SCORING_SVM 1

// A detection keeps the mask of its proposal.
#define GENSEG_REFINEMENT_NONE 0

// Its mask is redrawn from a 10×10 top-down mask and the proposal, as in the paper.
#define GENSEG_REFINEMENT_TOP_DOWN 1

// It is redrawn from those, the superpixels' classes and borders, and the other proposals.
#define GENSEG_REFINEMENT_CONTEXT 2

// A dense CRF (`DenseCrf`) over one grid, built once and used for any evidence with any number of labels.
typedef struct GensegCrf GensegCrf;

// The regions of a hierarchy at one granularity.
typedef struct GensegCut GensegCut;

// Finds the objects in a scene, each with a class and a mask (Simultaneous Detection and Segmentation).
typedef struct GensegDetector GensegDetector;

// A binary tree of 4-connected regions. They are numbered from 0: first the leaves, then one for each merge.
// There is one root, or one for each separate part of a mask.
typedef struct GensegHierarchy GensegHierarchy;

// Builds hierarchies from maps of any origin, at their own size.
typedef struct GensegHierarchyBuilder GensegHierarchyBuilder;

// Mean-field inference in progress. While one thread steps it, no other may use it.
typedef struct GensegInference GensegInference;

// A region number for each pixel.
typedef struct GensegLabels GensegLabels;

// Gives each pixel a probability for each seed.
typedef struct GensegLikelihoodModel GensegLikelihoodModel;

// For each pixel, the probabilities of the few seeds that it may belong to.
typedef struct GensegLikelihoods GensegLikelihoods;

// Seeds with their weighed links, ready to be merged at any threshold.
typedef struct GensegLinkedSeeds GensegLinkedSeeds;

// A set of one scene's superpixels. It takes about 200 bytes, whatever the size of the image.
typedef struct GensegMask GensegMask;

// A trained network (`RepresentationNet`): one pass gives an image's embedding, distances and edges.
typedef struct GensegNet GensegNet;

// A list of proposals or detections, which owns their masks.
typedef struct GensegObjects GensegObjects;

// A decoded image file.
typedef struct GensegPicture GensegPicture;

// Finds the regions of a scene that may be objects.
typedef struct GensegProposer GensegProposer;

// What a network sees in an image.
typedef struct GensegRepresentation GensegRepresentation;

// An image's superpixels, with a feature vector for each.
typedef struct GensegScene GensegScene;

// Makes the scene of a photograph of any size.
typedef struct GensegSceneBuilder GensegSceneBuilder;

// Finds seeds, patches that each lie within one segment, in a map of distances to the nearest boundary.
typedef struct GensegSeedGenerator GensegSeedGenerator;

// Merges seeds that lie in one segment.
typedef struct GensegSeedMerger GensegSeedMerger;

// Splits images of any size into 4-connected regions, numbered from 0 in reading order.
typedef struct GensegSegmenter GensegSegmenter;

// A row of floats for each of some objects.
typedef struct GensegTable GensegTable;

// Worker threads, which any number of calls may use at once.
typedef struct GensegThreads GensegThreads;

// A model: the weights of a network, and what the later stages have learned for it.
typedef struct GensegWeights GensegWeights;

// The outcome of a call: `GENSEG_OK`, or one of the `GENSEG_ERROR_` numbers, which never change.
typedef uint32_t GensegStatus;

// Hears how much of a call is done, from 0 to 1 and never less than before. It runs on the calling thread, between
// steps. Returning anything but 0 ends the call with `GENSEG_ERROR_CANCELLED`. It must not throw or longjmp.
typedef int (*GensegProgress)(float fraction, void *user);

// What a call may use, and how it reports.
typedef struct GensegRun {
    size_t struct_size;
    // Default: null, which works on the calling thread and starts no other.
    const struct GensegThreads *threads;
    // A stage that would need more bytes than this is refused before it starts. Default: 8 GiB.
    uint64_t memory_limit;
    // Default: null.
    GensegProgress progress;
    // Passed to `progress`.
    void *user;
} GensegRun;

// Borrowed sRGB pixels, top row first. Floats run from 0 to 1.
typedef struct GensegImage {
    // The first sample, aligned for its type.
    const void *data;
    // How many bytes may be read from `data` on. The last row need not carry padding.
    size_t bytes;
    // In pixels.
    size_t width;
    // In pixels.
    size_t height;
    // The bytes from one row to the next; 0 means packed.
    size_t row_stride;
    // A `GENSEG_LAYOUT_` constant.
    uint32_t layout;
    // `GENSEG_TYPE_U8`, `GENSEG_TYPE_U16` or `GENSEG_TYPE_F32`.
    uint32_t sample_type;
} GensegImage;

// Borrowed numbers: a mask, a map of edges or distances, labels, probabilities.
typedef struct GensegArray {
    // The first value, aligned for its type.
    const void *data;
    // How many bytes may be read from `data` on.
    size_t bytes;
    // A `GENSEG_TYPE_` constant.
    uint32_t sample_type;
    // The number of axes.
    uint32_t rank;
    // The length of each axis.
    size_t shape[GENSEG_MAX_RANK];
    // The bytes from one index to the next on each axis; 0 means packed. So `{step}` describes padded rows, and
    // `{4 * width, 4, 4 * width * height}` floats that are stored channel by channel.
    size_t strides[GENSEG_MAX_RANK];
} GensegArray;

// The contents of a label map.
typedef struct GensegLabelView {
    // The pixel in column x and row y has `data[y * width + x]`: below `count`, or `GENSEG_NONE`.
    const uint32_t *data;
    // In pixels.
    size_t width;
    // In pixels.
    size_t height;
    // The number of regions. None is empty.
    size_t count;
} GensegLabelView;

// The settings of a segmenter.
typedef struct GensegSegmenterParams {
    size_t struct_size;
    // A `GENSEG_METHOD_` constant. Default: `GENSEG_METHOD_HIERARCHY`.
    uint32_t method;
    // The scale at which the network sees every image, from 0.25 to 8. At 1, the default, that is about 481×321
    // pixels. At 2 it finds things half as wide, in four times the time.
    float detail;
    // Regions of fewer pixels merge with a neighbour, if they have one. Default: 0.
    size_t min_size;
} GensegSegmenterParams;

// Where a network runs.
typedef struct GensegDevice {
    // A `GENSEG_DEVICE_` constant.
    uint32_t kind;
    // Which CUDA device, for `GENSEG_DEVICE_CUDA`.
    uint32_t index;
} GensegDevice;

// How a network is loaded.
typedef struct GensegNetOptions {
    size_t struct_size;
    // Default: the CPU.
    struct GensegDevice device;
    // Unless 0, the default, CUDA computes in half precision. The CPU ignores it.
    uint32_t half_precision;
    // A folder with the pretrained trunk's model.safetensors, for models that need one, such as "best".
    // Default: null, which downloads it from the Hugging Face hub once, into the user's cache folder.
    const char *trunk_folder;
} GensegNetOptions;

// How fine the regions are. A null pointer to it stands for `GENSEG_DEFAULT_LEVEL`.
typedef struct GensegGranularity {
    // From 0, the finest, to 1, the coarsest.
    float level;
    // Unless 0, so many regions in place of `level`, or as near as the hierarchy allows.
    size_t regions;
} GensegGranularity;

// The contents of a hierarchy.
typedef struct GensegTree {
    // The finest regions.
    struct GensegLabelView leaves;
    // The number of regions, leaves included.
    size_t region_count;
    // The parent of each region, which has a higher number; `GENSEG_NONE` for a root.
    const uint32_t *parents;
    // The level at which each region forms.
    const float *levels;
} GensegTree;

// A box, in pixels.
typedef struct GensegBounds {
    // The first column.
    size_t x;
    // The first row.
    size_t y;
    // The number of columns.
    size_t width;
    // The number of rows.
    size_t height;
} GensegBounds;

// One region of a hierarchy.
typedef struct GensegRegion {
    // The region that it merges into; `GENSEG_NONE` for a root.
    uint32_t parent;
    // The two regions that it is made of; `GENSEG_NONE` for a leaf.
    uint32_t children[2];
    // The level at which it forms: 0 for a leaf, and at most 1.
    float level;
    // Its number of pixels.
    size_t area;
    // The smallest box around it.
    struct GensegBounds bounds;
    // Its mean embedding, of `channels` values.
    const float *embedding;
    // 0 if the hierarchy was built without a representation.
    size_t channels;
} GensegRegion;

// The contents of a cut.
typedef struct GensegCutView {
    // The label of each pixel, from 0 in reading order.
    struct GensegLabelView labels;
    // For each label, the number of its region in the hierarchy.
    const uint32_t *regions;
    // Each pair of labels that share a border, the lower first, sorted: `2 * pair_count` values.
    const uint32_t *pairs;
    // The number of pairs.
    size_t pair_count;
} GensegCutView;

// The settings of a hierarchy builder.
typedef struct GensegHierarchyParams {
    size_t struct_size;
    // The most leaves that the watershed may give; at least 1.
    size_t superpixels;
    // Regions of fewer pixels merge before all others, so that no cut has one. Default: 0.
    size_t min_size;
} GensegHierarchyParams;

// What a hierarchy is built from: `image` and `representation`, `edges` alone, or `image` alone, whose colour
// gradient then serves. Every field is null by default.
typedef struct GensegSource {
    size_t struct_size;
    // The image.
    const struct GensegImage *image;
    // What a network saw in it. Only with this can a learned merge score be used.
    const struct GensegRepresentation *representation;
    // Floats [row][column] from 0 to 1: boundary strengths from any detector.
    const struct GensegArray *edges;
    // Optional bytes [row][column]; pixels where it is 0 are in no region.
    const struct GensegArray *mask;
    // Optional integers [row][column]; each 4-connected piece is a leaf, in place of the watershed's.
    const struct GensegArray *superpixels;
} GensegSource;

// The contents of a representation, as packed floats.
typedef struct GensegMaps {
    // [row][column][channel]: a vector for each cell. Vectors of one region lie close together.
    struct GensegArray embedding;
    // The side of a cell in pixels. An image of H rows has ceil(H / cell_size) rows of cells.
    size_t cell_size;
    // [row][column]: each pixel's distance to the nearest boundary, in pixels.
    struct GensegArray distance;
    // [row][column]: from 0 to 1, the strength of a boundary through each pixel's lower right corner.
    struct GensegArray edges;
} GensegMaps;

// The settings of a seed generator.
typedef struct GensegSeedGeneratorParams {
    size_t struct_size;
    // Seeds lie where the distance to a boundary is above this many pixels.
    float threshold;
    // The radii in pixels of the disks that erode those places, in any order.
    float radii[GENSEG_MAX_SCALES];
    // How many of `radii` count.
    size_t radius_count;
    // For seeds from edges: they lie where the edges are weaker than these.
    float edge_levels[GENSEG_MAX_SCALES];
    // How many of `edge_levels` count.
    size_t edge_level_count;
    // A component of fewer pixels starts no seed.
    size_t min_area;
    // Only this many seeds are kept, the largest.
    size_t max_seeds;
} GensegSeedGeneratorParams;

// The settings of a seed merger.
typedef struct GensegSeedMergerParams {
    size_t struct_size;
    // The k of the k-nearest-neighbour graph.
    size_t neighbours;
    // Unless 0, a merged seed's links are weighed anew. At 0 the weights are thresholded as they are.
    uint32_t reweigh;
    // Seeds whose surroundings cover less than this share of the image merge early. 0 turns this off.
    float small_share;
} GensegSeedMergerParams;

// The settings of a likelihood model.
typedef struct GensegLikelihoodParams {
    size_t struct_size;
    // The weight of the squared Mahalanobis distance from a pixel's embedding to a seed's.
    float representation_weight;
    // The weight of the geodesic distance. One pixel of an edge of strength 1 is a distance of 1.
    float geodesic_weight;
    // Added to each variance of a seed.
    float variance_floor;
    // A seed is out of a pixel's running if it is geodesically this much farther than the nearest; at most 100.
    float reach;
} GensegLikelihoodParams;

// A Gaussian that says how similar two points are: by position (spatial sigmas), by a guide, or by both.
typedef struct GensegKernel {
    size_t struct_size;
    // One for all axes of the grid, or one for each.
    const float *spatial_sigmas;
    // Default: 0, which leaves positions out.
    size_t spatial_sigma_count;
    // Colours or any other features: u8, u16 or floats in the grid's shape, with or without a last axis of
    // channels. Default: null.
    const struct GensegArray *guide;
    // In the unit of the guide's values: one for all channels, or one for each.
    const float *guide_sigmas;
    // Default: 0.
    size_t guide_sigma_count;
    // Floats: [label] for what two similar points gain by sharing each label, or [label][label] for what they
    // pay for each pair. Default: null, which gains 1 for any shared label (Potts).
    const struct GensegArray *compatibility;
    // The strength against the evidence. Default: 1.
    float weight;
    // A `GENSEG_NORMALIZATION_` constant. Default: `GENSEG_NORMALIZATION_SYMMETRIC`.
    uint32_t normalization;
} GensegKernel;

// The points that get a label.
typedef struct GensegGrid {
    // 2 for an image, 3 for a volume, and 1 for points without positions.
    uint32_t rank;
    // For a volume, the distance between voxels along each axis, in the unit of the spatial sigmas.
    float spacing[3];
    // `{rows, columns}`, `{slices, rows, columns}` or `{points}`.
    size_t shape[3];
} GensegGrid;

// The evidence for each label at each point of a CRF's grid.
typedef struct GensegUnary {
    size_t struct_size;
    // An array in the grid's shape, which holds what `kind` says.
    const struct GensegArray *values;
    // A `GENSEG_UNARY_` constant. Default: `GENSEG_UNARY_PROBABILITIES`.
    uint32_t kind;
    // For `GENSEG_UNARY_LABELS`: the probability that a label is right; 1 fixes the labels. Default: 0.7.
    float confidence;
    // For `GENSEG_UNARY_LABELS`: the number of labels, which you must set.
    uint32_t label_count;
    // For `GENSEG_UNARY_LABELS`: points with this value favour no label. Default: `GENSEG_NONE`.
    uint32_t ignore;
} GensegUnary;

// A proposal or a detection. You may fill one in yourself, for the steps that take them.
typedef struct GensegObject {
    // Its region.
    const struct GensegMask *mask;
    // Its place among the detector's classes; `GENSEG_NONE` for a proposal.
    uint32_t class_index;
    // From 0 to 1; higher is surer.
    float score;
} GensegObject;

// The contents of a list.
typedef struct GensegObjectView {
    // The first object.
    const struct GensegObject *data;
    // The number of objects, which may be 0.
    size_t count;
} GensegObjectView;

// The extent of a mask.
typedef struct GensegMaskInfo {
    // The width of the image.
    size_t width;
    // The height of the image.
    size_t height;
    // The number of pixels in the mask.
    size_t area;
    // The smallest box around it; all 0 if it is empty.
    struct GensegBounds bounds;
    // The number of its superpixels.
    size_t superpixel_count;
} GensegMaskInfo;

// The settings of a detector.
typedef struct GensegDetectorParams {
    size_t struct_size;
    // A `GENSEG_SCORING_` constant.
    uint32_t scoring;
    // A `GENSEG_REFINEMENT_` constant.
    uint32_t refinement;
    // Lower scores are dropped. The default is low, and suits measuring; about 0.4 suits showing.
    float min_score;
    // The threshold of `genseg_objects_suppress`, from 0 to 1.
    float max_overlap;
    // How many proposals are classified; at least 1.
    size_t proposals;
    // The most detections in an image; at least 1.
    size_t max_detections;
} GensegDetectorParams;

// A class of objects.
typedef struct GensegClass {
    // In UTF-8.
    const char *name;
    // Its number in annotations and results; 1 to 20 for VOC's classes.
    uint32_t id;
} GensegClass;

// The classes that a detector knows.
typedef struct GensegClassView {
    // The first class.
    const struct GensegClass *data;
    // The number of classes.
    size_t count;
} GensegClassView;

// The call succeeded.
#define GENSEG_OK 0

// A null pointer, a short buffer, a bad stride, an unknown constant, or a value out of range.
#define GENSEG_ERROR_INVALID_ARGUMENT 1

// A file or a download could not be read or understood.
#define GENSEG_ERROR_IO 2

// A model is damaged, incomplete or from a newer release.
#define GENSEG_ERROR_BAD_WEIGHTS 3

// A GPU is missing or has failed.
#define GENSEG_ERROR_DEVICE 4

// The work needs more than the run's `memory_limit`, or than the system or the GPU can give.
#define GENSEG_ERROR_OUT_OF_MEMORY 5

// The library was built without the feature that the call needs.
#define GENSEG_ERROR_UNSUPPORTED 6

// The progress callback asked to stop.
#define GENSEG_ERROR_CANCELLED 7

// A bug in the library; please report the message.
#define GENSEG_ERROR_PANIC 8

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The release of the library that is running, such as "0.1.0".
const char *genseg_version(void);

// Why this thread's last failing call failed, in UTF-8; empty if none has. It is valid until the next one.
const char *genseg_last_error(void);

// Fills `out` with the defaults; `size` is its `sizeof`.
GensegStatus genseg_run_init(struct GensegRun *out, size_t size);

// Starts `count` threads, at most 1,024. 0 means one for each core; 1 starts none and works on the calling thread.
// Results do not depend on the count. A forked child needs threads of its own.
GensegStatus genseg_threads_new(size_t count, struct GensegThreads **out);

// How many threads work at once.
GensegStatus genseg_threads_count(const struct GensegThreads *threads, size_t *out);

// Tells the threads to end, and does not wait for them.
void genseg_threads_free(struct GensegThreads *threads);

// Reads a JPEG, PNG, WebP, TIFF, BMP or GIF and applies its EXIF orientation. A file of more than `max_pixels`
// (0 means 300 million), or past the run's memory limit, is refused from its header. Needs the cargo feature `io`.
GensegStatus genseg_picture_read(const char *path,
                                 size_t max_pixels,
                                 const struct GensegRun *run,
                                 struct GensegPicture **out);

// The pixels, packed, with the depth and alpha that the file has.
GensegStatus genseg_picture_image(const struct GensegPicture *picture, struct GensegImage *out);

// Frees a picture.
void genseg_picture_free(struct GensegPicture *picture);

// Copies labels of your own, such as seeds, from integers [row][column]. They are numbered anew from 0, in the
// order in which they first appear; `GENSEG_NONE` stays.
GensegStatus genseg_labels_new(const struct GensegArray *values, struct GensegLabels **out);

// Lends the labels.
GensegStatus genseg_labels_view(const struct GensegLabels *labels, struct GensegLabelView *out);

// Frees a label map.
void genseg_labels_free(struct GensegLabels *labels);

// Loads the built-in model of this name, such as "fast" or "best", or else the model file at this path.
GensegStatus genseg_weights_load(const char *model, struct GensegWeights **out);

// Reads a model file that is in memory, at any alignment.
GensegStatus genseg_weights_from_memory(const void *data, size_t bytes, struct GensegWeights **out);

// Frees a model. What was made from it stays usable.
void genseg_weights_free(struct GensegWeights *weights);

// Fills `out` with the defaults; `size` is its `sizeof`.
GensegStatus genseg_segmenter_params_init(struct GensegSegmenterParams *out, size_t size);

// Loads a built-in model, such as "fast" or "best", or a model file. `run` follows the download of a trunk.
GensegStatus genseg_segmenter_load(const char *model,
                                   const struct GensegNetOptions *options,
                                   const struct GensegSegmenterParams *params,
                                   const struct GensegRun *run,
                                   struct GensegSegmenter **out);

// Puts the later stages behind a network, which several segmenters may share.
GensegStatus genseg_segmenter_new(const struct GensegNet *net,
                                  const struct GensegSegmenterParams *params,
                                  struct GensegSegmenter **out);

// The regions of an image. `mask` holds bytes [row][column]; where it is 0, pixels get `GENSEG_NONE`.
GensegStatus genseg_segmenter_segment(const struct GensegSegmenter *segmenter,
                                      const struct GensegImage *image,
                                      const struct GensegArray *mask,
                                      const struct GensegGranularity *granularity,
                                      const struct GensegRun *run,
                                      struct GensegLabels **out);

// The regions at each of `count` levels, into `count` handles, from one pass of the network.
GensegStatus genseg_segmenter_levels(const struct GensegSegmenter *segmenter,
                                     const struct GensegImage *image,
                                     const struct GensegArray *mask,
                                     const float *levels,
                                     size_t count,
                                     const struct GensegRun *run,
                                     struct GensegLabels **out);

// The hierarchy of an image, whose cuts are what `genseg_segmenter_segment` gives. For `GENSEG_METHOD_HIERARCHY`.
GensegStatus genseg_segmenter_hierarchy(const struct GensegSegmenter *segmenter,
                                        const struct GensegImage *image,
                                        const struct GensegArray *mask,
                                        const struct GensegRun *run,
                                        struct GensegHierarchy **out);

// Frees a segmenter.
void genseg_segmenter_free(struct GensegSegmenter *segmenter);

// Lends the leaves, parents and levels.
GensegStatus genseg_hierarchy_tree(const struct GensegHierarchy *hierarchy, struct GensegTree *out);

// Cuts the tree. It is quick enough to follow a slider.
GensegStatus genseg_hierarchy_cut(const struct GensegHierarchy *hierarchy,
                                  const struct GensegGranularity *granularity,
                                  struct GensegCut **out);

// Describes the region of this number.
GensegStatus genseg_hierarchy_region(const struct GensegHierarchy *hierarchy,
                                     uint32_t region,
                                     struct GensegRegion *out);

// The leaf that holds the pixel in column `x` and row `y`, or `GENSEG_NONE` outside the mask. Its parents are the
// other regions that hold the pixel.
GensegStatus genseg_hierarchy_leaf_at(const struct GensegHierarchy *hierarchy, size_t x, size_t y, uint32_t *out);

// What to select when `region` is clicked again: the first visibly larger region above it, or else its root.
GensegStatus genseg_hierarchy_grow(const struct GensegHierarchy *hierarchy, uint32_t region, uint32_t *out);

// Writes height × width bytes: 1 inside `region`, and 0 outside.
GensegStatus genseg_hierarchy_mask(const struct GensegHierarchy *hierarchy,
                                   uint32_t region,
                                   uint8_t *out,
                                   size_t capacity);

// Writes the ultrametric contour map, of (2 height + 1) × (2 width + 1) values. Pixel [y][x] is the cell
// [2y + 1][2x + 1], and a cell between two pixels holds the level at which they join.
GensegStatus genseg_hierarchy_contour_map(const struct GensegHierarchy *hierarchy,
                                          const struct GensegRun *run,
                                          float *out,
                                          size_t capacity);

// The same merges over a new map of the leaves, of any size: integers [row][column], each a leaf or `GENSEG_NONE`.
GensegStatus genseg_hierarchy_refit(const struct GensegHierarchy *hierarchy,
                                    const struct GensegArray *leaves,
                                    const struct GensegRun *run,
                                    struct GensegHierarchy **out);

// Frees a hierarchy. Its cuts stay usable.
void genseg_hierarchy_free(struct GensegHierarchy *hierarchy);

// Lends the labels, their regions and their neighbours.
GensegStatus genseg_cut_view(const struct GensegCut *cut, struct GensegCutView *out);

// Frees a cut.
void genseg_cut_free(struct GensegCut *cut);

// Fills `out` with the defaults; `size` is its `sizeof`.
GensegStatus genseg_hierarchy_params_init(struct GensegHierarchyParams *out, size_t size);

// Fills `out` with the defaults; `size` is its `sizeof`.
GensegStatus genseg_source_init(struct GensegSource *out, size_t size);

// Makes a builder with the merge score of a model. With null `weights`, it merges by edge strength and size.
GensegStatus genseg_hierarchy_builder_new(const struct GensegWeights *weights,
                                          const struct GensegHierarchyParams *params,
                                          struct GensegHierarchyBuilder **out);

// Builds the hierarchy of `source`.
GensegStatus genseg_hierarchy_builder_build(const struct GensegHierarchyBuilder *builder,
                                            const struct GensegSource *source,
                                            const struct GensegRun *run,
                                            struct GensegHierarchy **out);

// Frees a builder.
void genseg_hierarchy_builder_free(struct GensegHierarchyBuilder *builder);

// Fills `out` with the defaults; `size` is its `sizeof`.
GensegStatus genseg_net_options_init(struct GensegNetOptions *out, size_t size);

// Builds the network of a model. `run` follows the download of a trunk.
GensegStatus genseg_net_new(const struct GensegWeights *weights,
                            const struct GensegNetOptions *options,
                            const struct GensegRun *run,
                            struct GensegNet **out);

// Where the network runs; never `GENSEG_DEVICE_AUTO`.
GensegStatus genseg_net_device(const struct GensegNet *net, struct GensegDevice *out);

// Runs the network on an image at its own size. The built-in models are trained for about 481×321 pixels.
GensegStatus genseg_net_represent(const struct GensegNet *net,
                                  const struct GensegImage *image,
                                  const struct GensegRun *run,
                                  struct GensegRepresentation **out);

// The same for `count` images, into `count` handles. On a GPU, neighbours of one size share a pass.
GensegStatus genseg_net_represent_batch(const struct GensegNet *net,
                                        const struct GensegImage *images,
                                        size_t count,
                                        const struct GensegRun *run,
                                        struct GensegRepresentation **out);

// Frees a network. What was made from it stays usable.
void genseg_net_free(struct GensegNet *net);

// Copies floats of your own, which are as in `GensegMaps`. A null `distance` stands for zeros.
GensegStatus genseg_representation_new(const struct GensegArray *embedding,
                                       size_t cell_size,
                                       const struct GensegArray *distance,
                                       const struct GensegArray *edges,
                                       struct GensegRepresentation **out);

// Lends the maps.
GensegStatus genseg_representation_maps(const struct GensegRepresentation *representation, struct GensegMaps *out);

// Frees a representation.
void genseg_representation_free(struct GensegRepresentation *representation);

// Fills `out` with the settings of a model, or with the defaults if `weights` is null; `size` is its `sizeof`.
GensegStatus genseg_seed_generator_params_init(struct GensegSeedGeneratorParams *out,
                                               size_t size,
                                               const struct GensegWeights *weights);

// Makes a generator. Null `params` stand for the settings of `weights`, which may be null too.
GensegStatus genseg_seed_generator_new(const struct GensegWeights *weights,
                                       const struct GensegSeedGeneratorParams *params,
                                       struct GensegSeedGenerator **out);

// The seeds of `distance`, floats [row][column] in pixels, with `GENSEG_NONE` between them.
GensegStatus genseg_seed_generator_generate(const struct GensegSeedGenerator *generator,
                                            const struct GensegArray *distance,
                                            const struct GensegArray *mask,
                                            const struct GensegRun *run,
                                            struct GensegLabels **out);

// The same from boundary strengths, floats [row][column] from 0 to 1.
GensegStatus genseg_seed_generator_generate_from_edges(const struct GensegSeedGenerator *generator,
                                                       const struct GensegArray *edges,
                                                       const struct GensegArray *mask,
                                                       const struct GensegRun *run,
                                                       struct GensegLabels **out);

// Frees a generator.
void genseg_seed_generator_free(struct GensegSeedGenerator *generator);

// Fills `out` with the settings of a model, or with the defaults if `weights` is null; `size` is its `sizeof`.
GensegStatus genseg_seed_merger_params_init(struct GensegSeedMergerParams *out,
                                            size_t size,
                                            const struct GensegWeights *weights);

// Makes a merger with the classifier of a model, which suits only that model's representations. With null
// `weights`, it blends edge strength and embedding distance. Null `params` stand for the model's settings.
GensegStatus genseg_seed_merger_new(const struct GensegWeights *weights,
                                    const struct GensegSeedMergerParams *params,
                                    struct GensegSeedMerger **out);

// Links each seed to its nearest neighbours, and weighs each link by how likely a boundary parts its seeds.
GensegStatus genseg_seed_merger_link(const struct GensegSeedMerger *merger,
                                     const struct GensegLabels *seeds,
                                     const struct GensegRepresentation *representation,
                                     const struct GensegArray *mask,
                                     const struct GensegRun *run,
                                     struct GensegLinkedSeeds **out);

// Frees a merger.
void genseg_seed_merger_free(struct GensegSeedMerger *merger);

// The seeds after joining the links that weigh less than `threshold`: none at 0, and all at 1.
GensegStatus genseg_linked_seeds_merge(const struct GensegLinkedSeeds *linked,
                                       float threshold,
                                       struct GensegLabels **out);

// Frees linked seeds.
void genseg_linked_seeds_free(struct GensegLinkedSeeds *linked);

// Fills `out` with the settings of a model, or with the defaults if `weights` is null; `size` is its `sizeof`.
GensegStatus genseg_likelihood_params_init(struct GensegLikelihoodParams *out,
                                           size_t size,
                                           const struct GensegWeights *weights);

// Makes a likelihood model. Null `params` stand for the settings of `weights`, which may be null too.
GensegStatus genseg_likelihood_model_new(const struct GensegWeights *weights,
                                         const struct GensegLikelihoodParams *params,
                                         struct GensegLikelihoodModel **out);

// The likelihoods of `seeds`, merged or not.
GensegStatus genseg_likelihood_model_evaluate(const struct GensegLikelihoodModel *model,
                                              const struct GensegLabels *seeds,
                                              const struct GensegRepresentation *representation,
                                              const struct GensegArray *mask,
                                              const struct GensegRun *run,
                                              struct GensegLikelihoods **out);

// Frees a likelihood model.
void genseg_likelihood_model_free(struct GensegLikelihoodModel *model);

// Writes height × width values: each pixel's most likely seed, or `GENSEG_NONE` if it has none.
GensegStatus genseg_likelihoods_most_likely(const struct GensegLikelihoods *likelihoods,
                                            uint32_t *out,
                                            size_t capacity);

// Writes the probabilities as [row][column][seed].
GensegStatus genseg_likelihoods_probabilities(const struct GensegLikelihoods *likelihoods,
                                              const struct GensegRun *run,
                                              float *out,
                                              size_t capacity);

// Frees likelihoods.
void genseg_likelihoods_free(struct GensegLikelihoods *likelihoods);

// Fills `out` with the defaults; `size` is its `sizeof`.
GensegStatus genseg_kernel_init(struct GensegKernel *out, size_t size);

// Builds the usual CRF of a photograph: a kernel of weight 6 with sigmas of 60 pixels and 10 of 255 levels of
// colour, and one of weight 1 with a sigma of 3 pixels.
GensegStatus genseg_crf_for_image(const struct GensegImage *image,
                                  const struct GensegRun *run,
                                  struct GensegCrf **out);

// Builds a CRF from `count` kernels of your own.
GensegStatus genseg_crf_new(const struct GensegGrid *grid,
                            const struct GensegKernel *kernels,
                            size_t count,
                            const struct GensegRun *run,
                            struct GensegCrf **out);

// Frees a CRF.
void genseg_crf_free(struct GensegCrf *crf);

// Fills `out` with the defaults; `size` is its `sizeof`.
GensegStatus genseg_unary_init(struct GensegUnary *out, size_t size);

// Writes the most likely label of each point after `iterations` updates. `out` may be the unary's own memory.
GensegStatus genseg_crf_labels(const struct GensegCrf *crf,
                               const struct GensegUnary *unary,
                               size_t iterations,
                               const struct GensegRun *run,
                               uint32_t *out,
                               size_t capacity);

// Writes the probability of each label at each point after `iterations` updates, with the labels on the last axis.
// `out` may be the unary's own memory.
GensegStatus genseg_crf_marginals(const struct GensegCrf *crf,
                                  const struct GensegUnary *unary,
                                  size_t iterations,
                                  const struct GensegRun *run,
                                  float *out,
                                  size_t capacity);

// Begins inference step by step, with a copy of the evidence.
GensegStatus genseg_crf_start(const struct GensegCrf *crf,
                              const struct GensegUnary *unary,
                              const struct GensegRun *run,
                              struct GensegInference **out);

// Updates all marginals once.
GensegStatus genseg_inference_step(struct GensegInference *inference, const struct GensegRun *run);

// As `genseg_crf_labels`, after the updates so far.
GensegStatus genseg_inference_labels(const struct GensegInference *inference,
                                     const struct GensegRun *run,
                                     uint32_t *out,
                                     size_t capacity);

// As `genseg_crf_marginals`, after the updates so far.
GensegStatus genseg_inference_marginals(const struct GensegInference *inference,
                                        const struct GensegRun *run,
                                        float *out,
                                        size_t capacity);

// The Kullback-Leibler divergence of the marginals from the CRF's distribution, less an unknown constant.
GensegStatus genseg_inference_kl_divergence(const struct GensegInference *inference,
                                            const struct GensegRun *run,
                                            double *out);

// Frees an inference.
void genseg_inference_free(struct GensegInference *inference);

// Makes a builder that shares `net`, whose trunk must be DINOv2. The built-in detector is trained for "best".
GensegStatus genseg_scene_builder_new(const struct GensegNet *net, struct GensegSceneBuilder **out);

// The scene of an image, whose alpha is ignored.
GensegStatus genseg_scene_builder_build(const struct GensegSceneBuilder *builder,
                                        const struct GensegImage *image,
                                        const struct GensegRun *run,
                                        struct GensegScene **out);

// Frees a builder.
void genseg_scene_builder_free(struct GensegSceneBuilder *builder);

// Pools `features` of your own, floats [row][column][channel], over the leaves of `hierarchy`. They and `edges`,
// floats [row][column] from 0 to 1, each cover the whole image at any resolution.
GensegStatus genseg_scene_new(const struct GensegHierarchy *hierarchy,
                              const struct GensegArray *edges,
                              const struct GensegArray *features,
                              const struct GensegRun *run,
                              struct GensegScene **out);

// Lends the mean features, floats [superpixel][channel].
GensegStatus genseg_scene_features(const struct GensegScene *scene, struct GensegArray *out);

// A region of your own: the superpixels that lie mostly where `inside`, bytes [row][column], is not 0.
GensegStatus genseg_scene_mask(const struct GensegScene *scene,
                               const struct GensegArray *inside,
                               struct GensegMask **out);

// Frees a scene. Its masks stay usable.
void genseg_scene_free(struct GensegScene *scene);

// Lends the objects.
GensegStatus genseg_objects_view(const struct GensegObjects *objects, struct GensegObjectView *out);

// Non-maximum suppression: `count` objects of one scene, best first, less each that shares more than `max_overlap`
// of the smaller mask with a better one of its class.
GensegStatus genseg_objects_suppress(const struct GensegObject *objects,
                                     size_t count,
                                     float max_overlap,
                                     struct GensegObjects **out);

// Frees a list and its masks.
void genseg_objects_free(struct GensegObjects *objects);

// Describes a mask.
GensegStatus genseg_mask_info(const struct GensegMask *mask, struct GensegMaskInfo *out);

// Writes height × width bytes: 1 inside the mask, and 0 outside.
GensegStatus genseg_mask_pixels(const struct GensegMask *mask, uint8_t *out, size_t capacity);

// Writes the numbers of the mask's superpixels, which are leaves of the scene's hierarchy, in rising order.
GensegStatus genseg_mask_superpixels(const struct GensegMask *mask, uint32_t *out, size_t capacity);

// Frees a mask that `genseg_scene_mask` made. Those in a list belong to the list.
void genseg_mask_free(struct GensegMask *mask);

// Loads the proposer in a detector's file. Null `weights` stand for the built-in one.
GensegStatus genseg_proposer_new(const struct GensegWeights *weights, struct GensegProposer **out);

// At most `count` proposals, best first.
GensegStatus genseg_proposer_propose(const struct GensegProposer *proposer,
                                     const struct GensegScene *scene,
                                     size_t count,
                                     const struct GensegRun *run,
                                     struct GensegObjects **out);

// Frees a proposer.
void genseg_proposer_free(struct GensegProposer *proposer);

// Fills `out` with the defaults; `size` is its `sizeof`.
GensegStatus genseg_detector_params_init(struct GensegDetectorParams *out, size_t size);

// Loads the detector in a file. Null `weights` stand for the built-in one, for VOC's 20 classes.
GensegStatus genseg_detector_new(const struct GensegWeights *weights,
                                 const struct GensegDetectorParams *params,
                                 struct GensegDetector **out);

// Lends the classes.
GensegStatus genseg_detector_classes(const struct GensegDetector *detector, struct GensegClassView *out);

// The objects in a scene, best first: proposals, features, classes, suppression and refinement in one call.
GensegStatus genseg_detector_detect(const struct GensegDetector *detector,
                                    const struct GensegScene *scene,
                                    const struct GensegRun *run,
                                    struct GensegObjects **out);

// The features of the masks of `count` objects, [object][feature]: the box pathway's, then the region's.
GensegStatus genseg_detector_features(const struct GensegDetector *detector,
                                      const struct GensegScene *scene,
                                      const struct GensegObject *objects,
                                      size_t count,
                                      const struct GensegRun *run,
                                      struct GensegTable **out);

// The scores from 0 to 1 of the masks of `count` objects, [object][class].
GensegStatus genseg_detector_classify(const struct GensegDetector *detector,
                                      const struct GensegScene *scene,
                                      const struct GensegObject *objects,
                                      size_t count,
                                      const struct GensegRun *run,
                                      struct GensegTable **out);

// The same `count` objects, which must have classes, with their masks redrawn.
GensegStatus genseg_detector_refine(const struct GensegDetector *detector,
                                    const struct GensegScene *scene,
                                    const struct GensegObject *objects,
                                    size_t count,
                                    const struct GensegRun *run,
                                    struct GensegObjects **out);

// Frees a detector.
void genseg_detector_free(struct GensegDetector *detector);

// Lends the table, as packed floats [row][column].
GensegStatus genseg_table_array(const struct GensegTable *table, struct GensegArray *out);

// Frees a table.
void genseg_table_free(struct GensegTable *table);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* GENSEG_H */
