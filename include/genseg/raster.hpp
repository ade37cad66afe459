// Images, arrays and label maps. Part of genseg.hpp.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>

#include "core.hpp"

namespace genseg {

namespace detail {
constexpr std::uint32_t sample_type(const std::uint8_t *) { return GENSEG_TYPE_U8; }
constexpr std::uint32_t sample_type(const std::uint16_t *) { return GENSEG_TYPE_U16; }
constexpr std::uint32_t sample_type(const std::uint32_t *) { return GENSEG_TYPE_U32; }
constexpr std::uint32_t sample_type(const float *) { return GENSEG_TYPE_F32; }
} // namespace detail

/// The order of a pixel's samples. X is a sample that means nothing.
enum class Layout : std::uint32_t {
    Grey = GENSEG_LAYOUT_GREY,
    Rgb = GENSEG_LAYOUT_RGB,
    Bgr = GENSEG_LAYOUT_BGR,
    Rgba = GENSEG_LAYOUT_RGBA,
    Bgra = GENSEG_LAYOUT_BGRA,
    Rgbx = GENSEG_LAYOUT_RGBX,
    Bgrx = GENSEG_LAYOUT_BGRX,
};

/// Borrowed pixels of uint8_t, uint16_t or float. `row_stride` is in bytes, and 0 means packed.
struct Image : GensegImage {
    Image(const GensegImage &image) : GensegImage(image) {}

    template <class T>
    Image(const T *data, std::size_t bytes, std::size_t width, std::size_t height, Layout layout,
          std::size_t row_stride = 0)
        : GensegImage{
              data, bytes, width, height, row_stride, static_cast<std::uint32_t>(layout), detail::sample_type(data)} {}

    template <class T>
    Image(const std::vector<T> &samples, std::size_t width, std::size_t height, Layout layout,
          std::size_t row_stride = 0)
        : Image(samples.data(), samples.size() * sizeof(T), width, height, layout, row_stride) {}
};

/// Borrowed numbers of uint8_t, uint16_t, uint32_t or float. Strides are in bytes; those left out are packed.
struct Array : GensegArray {
    using Axes = std::initializer_list<std::size_t>;

    Array(const GensegArray &array) : GensegArray(array) {}

    template <class T>
    Array(const T *data, std::size_t bytes, Axes shape, Axes strides = {})
        : GensegArray{data, bytes, detail::sample_type(data), static_cast<std::uint32_t>(shape.size()), {}, {}} {
        // The library refuses a higher rank when the array is used.
        std::copy_n(shape.begin(), std::min<std::size_t>(shape.size(), GENSEG_MAX_RANK), this->shape);
        std::copy_n(strides.begin(), std::min<std::size_t>(strides.size(), GENSEG_MAX_RANK), this->strides);
    }

    template <class T>
    Array(const std::vector<T> &values, Axes shape, Axes strides = {})
        : Array(values.data(), values.size() * sizeof(T), shape, strides) {}
};

/// Bytes [row][column] that are 0 where pixels are left out, or nothing for every pixel.
using Mask = std::optional<Array>;

/// A decoded image file.
class Picture : public Handle<GensegPicture, genseg_picture_free> {
  public:
    explicit Picture(const std::string &path, std::size_t max_pixels = 0, const Run &run = {})
        : Handle(detail::Call(run).query<Raw *>(genseg_picture_read, path.c_str(), max_pixels)) {}

    /// Borrows from this picture.
    Image image() const & { return detail::query<GensegImage>(genseg_picture_image, get()); }
    Image image() const && = delete;
};

/// Borrowed labels: `data`, `width`, `height`, and the `count` of regions.
struct LabelView : GensegLabelView {
    LabelView(const GensegLabelView &view) : GensegLabelView(view) {}

    std::uint32_t operator()(std::size_t x, std::size_t y) const { return data[y * width + x]; }
    const std::uint32_t *begin() const { return data; }
    const std::uint32_t *end() const { return data + width * height; }
    Array array() const { return {data, width * height * sizeof *data, {height, width}}; }
};

/// A region number for each pixel.
class Labels : public Handle<GensegLabels, genseg_labels_free>, public LabelView {
  public:
    explicit Labels(Raw *owned) : Handle(owned), LabelView(detail::query<GensegLabelView>(genseg_labels_view, owned)) {}
    /// Copies labels of your own, and numbers them anew.
    explicit Labels(const Array &values) : Labels(detail::query<Raw *>(genseg_labels_new, &values)) {}
};

} // namespace genseg
