//! Times `crf`.

fn main() {}
