// genseg for C++17: a header-only RAII layer over genseg.h, where each call and setting is documented.
// SPDX-License-Identifier: MIT
//
//     genseg::Picture photo("photo.jpg");
//     genseg::Labels labels = genseg::Segmenter("fast").segment(photo.image());
//
// A failure throws genseg::Error. Objects can be moved but not copied, and threads may share their const methods.
#pragma once

#include "genseg/core.hpp"
#include "genseg/crf.hpp"
#include "genseg/hierarchy.hpp"
#include "genseg/model.hpp"
#include "genseg/objects.hpp"
#include "genseg/raster.hpp"
#include "genseg/seeds.hpp"
#include "genseg/segmenter.hpp"
