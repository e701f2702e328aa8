//! Links with `loader.ld`, as an image that relocates itself.

fn main() {
    println!("cargo::rustc-link-arg=-T{}/loader.ld", env!("CARGO_MANIFEST_DIR"));
    for argument in ["-pie", "-znotext", "--no-dynamic-linker", "--no-apply-dynamic-relocs"] {
        println!("cargo::rustc-link-arg={argument}");
    }
    println!("cargo::rerun-if-changed=loader.ld");
}
