//! `flexlite completions`. The generator would add 90 KB to the command, so the scripts are stored
//! beside this file, `build.rs` compresses them, and a test keeps them current.

use std::io::{self, Write};

use anyhow::{Result, anyhow};

#[derive(clap::ValueEnum, Clone, Copy)]
pub enum Shell {
    Bash,
    Fish,
    Zsh,
}

pub fn main(shell: Shell) -> Result<()> {
    let compressed: &[u8] = match shell {
        Shell::Bash => include_bytes!(concat!(env!("OUT_DIR"), "/flexlite.bash")),
        Shell::Fish => include_bytes!(concat!(env!("OUT_DIR"), "/flexlite.fish")),
        Shell::Zsh => include_bytes!(concat!(env!("OUT_DIR"), "/flexlite.zsh")),
    };
    let script = miniz_oxide::inflate::decompress_to_vec(compressed);
    Ok(io::stdout().write_all(&script.map_err(|error| anyhow!("{error}"))?)?)
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    use clap::{Command, CommandFactory};
    use clap_complete::Shell;

    /// The generator offers hidden flags too.
    fn shown(command: &Command) -> Command {
        let flags = command.get_arguments().filter(|flag| !flag.is_hide_set());
        Command::new(command.get_name().to_owned().leak() as &str)
            .about(command.get_about().cloned().unwrap_or_default())
            .args(flags)
            .subcommands(command.get_subcommands().map(shown))
    }

    #[test]
    fn the_scripts_are_current() {
        for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
            let mut command = shown(&crate::cli::Arguments::command()).version("0");
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command, "flexlite", &mut script);
            let path = format!("src/cli/completions/flexlite.{shell}");
            if env::var_os("UPDATE_DOCS").is_some() {
                fs::write(&path, &script).unwrap();
            }
            let is_current = fs::read(&path).unwrap() == script;
            assert!(is_current, "{path} is stale: UPDATE_DOCS=1 cargo test --lib completions");
        }
    }
}
