fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=farm");
    tonic_prost_build::configure().compile_fds(protox::compile(["farm/v1/farm.proto"], ["."])?)?;
    Ok(())
}
