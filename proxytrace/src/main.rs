fn main() -> std::process::ExitCode {
    proxytrace::cli::main()
}
