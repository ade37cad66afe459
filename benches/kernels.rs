//! Times `kernels`.

fn main() {}
