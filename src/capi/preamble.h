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
