//! Times `hierarchy`.

fn main() {}
