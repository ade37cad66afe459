//! The C ABI. `include/genseg.h` is generated from these files, so their docs are written for C programmers.
//!
//! An entry point only translates; the Rust types do the checking and the work.
//!
//! # Safety
//! Every entry point has the one contract that `preamble.h` states: a pointer is null or valid for the call, for
//! the length that comes with it, and a handle is one that the library made and has not freed.
#![allow(unsafe_code, reason = "C passes raw pointers")]
#![allow(unsafe_op_in_unsafe_fn, reason = "each unsafe step here rests on the one contract above")]

// The order of the modules is the order of the header.
mod status;

mod pointers;

mod sized;

mod run;

mod array;

mod image;

mod labels;

mod weights;

mod segmenter;

mod hierarchy;

mod hierarchy_builder;

mod net;

mod representation;

mod seeds;

mod likelihoods;

mod crf;

mod crf_inference;

mod scene;

mod objects;

mod detector;
