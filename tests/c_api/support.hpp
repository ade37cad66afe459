// What the C++ tests share.
#pragma once

#include <algorithm>
#include <array>
#include <fstream>
#include <string>

#include <genseg.hpp>

#include "check.h"

/// Packed RGB: a red disk on a blue sky over green ground. `shift` moves the disk.
struct Drawing {
    static constexpr std::size_t width = 160, height = 120;

    explicit Drawing(int shift = 0) {
        for (int y = 0; y < int(height); ++y) {
            for (int x = 0; x < int(width); ++x) {
                const bool in_disk = (x - 50 - shift) * (x - 50 - shift) + (y - 40) * (y - 40) < 25 * 25;
                using Colour = std::array<std::uint8_t, 3>;
                const Colour colour = in_disk  ? Colour{220, 40, 30}
                                      : y < 80 ? Colour{90, 150, 230}
                                               : Colour{40, 120, 50};
                rgb.insert(rgb.end(), colour.begin(), colour.end());
            }
        }
    }

    genseg::Image image() const { return {rgb, width, height, genseg::Layout::Rgb}; }

    std::vector<std::uint8_t> rgb;
};

inline bool same(const genseg::LabelView &a, const genseg::LabelView &b) {
    return a.width == b.width && a.count == b.count && std::equal(a.begin(), a.end(), b.begin(), b.end());
}

/// Writes arrays into a folder, as raw bytes.
struct Saver {
    void operator()(const std::string &name, const void *data, std::size_t bytes) const {
        CHECK(
            std::ofstream(folder + "/" + name, std::ios::binary).write(static_cast<const char *>(data), bytes).flush());
    }

    template <class Values> void operator()(const std::string &name, const Values &values) const {
        CHECK(values.begin() != values.end());
        (*this)(name, &*values.begin(), (values.end() - values.begin()) * sizeof *values.begin());
    }

    std::string folder;
};

/// Settings that keep a test quick.
inline genseg::SegmenterParams coarse(std::uint32_t method = GENSEG_METHOD_HIERARCHY) {
    genseg::SegmenterParams params;
    params.method = method;
    params.detail = 0.4f;
    return params;
}

/// Whether `call` throws a genseg::Error of this status that mentions `words`.
template <class Call> bool fails(GensegStatus status, const std::string &words, Call call) {
    try {
        call();
    } catch (const genseg::Error &error) {
        return error.status() == status && std::string(error.what()).find(words) != std::string::npos;
    }
    return false;
}
