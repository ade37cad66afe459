//! The measures of the BSDS500 benchmark.
