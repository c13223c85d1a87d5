//! The `toposync` command.

fn main() -> std::process::ExitCode {
    toposync::run(std::env::args_os())
}
