//! Distance transforms.
