//! The fully connected conditional random field.
