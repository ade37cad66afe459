//! The committed C header is the one that build.rs generates. `UPDATE_HEADER=1` rewrites it.
#![cfg(feature = "capi")]

const GENERATED: &str = include_str!(concat!(env!("OUT_DIR"), "/genseg.h"));
const COMMITTED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/include/genseg.h");

#[test]
fn the_committed_header_is_current() {
    if std::env::var_os("UPDATE_HEADER").is_some_and(|value| value == "1") {
        std::fs::write(COMMITTED, GENERATED).unwrap();
    }
    assert!(
        std::fs::read_to_string(COMMITTED).unwrap().lines().eq(GENERATED.lines()),
        "include/genseg.h is out of date: UPDATE_HEADER=1 cargo test --release --test capi_header"
    );
}
