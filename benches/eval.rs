//! Times `eval`.

fn main() {}
