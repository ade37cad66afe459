//! Generates the C header, and compiles the CUDA kernels.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "capi")]
    generate_header();
    #[cfg(feature = "cuda")]
    compile_kernels();
}

/// Writes `genseg.h` to `OUT_DIR` only; tests/capi_header.rs compares it with the committed one.
#[cfg(feature = "capi")]
fn generate_header() {
    println!("cargo::rerun-if-changed=src/capi");
    let variable = |name: &str| std::env::var(name).expect("cargo sets it");
    let version =
        |part| format!("\n#define GENSEG_VERSION_{part} {}", variable(&format!("CARGO_PKG_VERSION_{part}")));
    let config = cbindgen::Config::from_file("src/capi/cbindgen.toml").expect("the settings are valid");
    cbindgen::Builder::new()
        .with_config(config)
        .with_header(include_str!("src/capi/preamble.h").trim_end())
        .with_after_include(["MAJOR", "MINOR", "PATCH"].map(version).concat())
        .with_src("src/capi/mod.rs")
        .generate()
        .expect("src/capi parses")
        .write_to_file(std::path::Path::new(&variable("OUT_DIR")).join("genseg.h"));
}

/// Makes PTX, which the driver compiles for whichever GPU it meets.
#[cfg(feature = "cuda")]
fn compile_kernels() {
    const SOURCE: &str = "src/net/ops/kernels.cu";
    println!("cargo::rerun-if-changed={SOURCE}");
    let folder = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for (file, precision) in [("float.ptx", "-DFLOAT"), ("half.ptx", "-DHALF")] {
        let mut nvcc = std::process::Command::new("nvcc");
        nvcc.args(["--ptx", "-std=c++17", precision, SOURCE, "-o"]).arg(folder.join(file));
        assert!(nvcc.status().expect("the feature `cuda` needs nvcc on the path").success(), "nvcc failed");
    }
}
