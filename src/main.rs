//! The `flexlite` command.

fn main() -> std::process::ExitCode {
    flexlite::cli::main(std::env::args_os(), &[]).into()
}
