//! Times `large`.

fn main() {}
