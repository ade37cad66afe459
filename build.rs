//! Compiles the CUDA kernels.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "cuda")]
    compile_kernels();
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
