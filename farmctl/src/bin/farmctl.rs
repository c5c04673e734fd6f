fn main() -> std::process::ExitCode {
    farmctl::main()
}
