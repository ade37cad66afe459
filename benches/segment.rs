//! Times `segment`.

fn main() {}
