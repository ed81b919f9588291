//! The options that C and Python can set.

use std::path::PathBuf;

use flexlite::{InstructionSet, Options};

/// Plain values, so that interpreters with equal ones can share a compiled model.
#[derive(Clone, Default, PartialEq)]
pub struct Settings {
    /// By default one, as in TFLite.
    pub threads: Option<usize>,
    /// Whether to use the reference kernels.
    pub is_reference: bool,
    /// As [`Options::keep_intermediates`].
    pub keeps_intermediates: bool,
    /// As [`Options::memory_limit`].
    pub memory_limit: Option<usize>,
    /// As [`Options::allow_dir`].
    pub folders: Vec<PathBuf>,
    /// As [`Options::device`].
    pub device: Option<String>,
    /// As [`Options::plugins`].
    pub plugins: Vec<PathBuf>,
}

impl Settings {
    /// The same, for the Rust interface.
    pub fn options(&self) -> Options {
        let mut options = Options::default()
            .threads(self.threads.unwrap_or(1))
            .keep_intermediates(self.keeps_intermediates);
        if self.is_reference {
            options = options.kernels(InstructionSet::Reference);
        }
        options = self.memory_limit.into_iter().fold(options, Options::memory_limit);
        options = self.folders.iter().fold(options, Options::allow_dir);
        options = self.device.iter().fold(options, Options::device);
        self.plugins.iter().fold(options, Options::plugins)
    }
}
