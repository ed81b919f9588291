//! What each session starts with: its memory limit, and its ways to the world outside.

use std::path::Path;

#[cfg(feature = "files")]
use crate::delegate::files::{FileAccess, Naming};
use crate::delegate::host::Host;
use crate::runtime::{Session, SharedBytes};
use crate::{Budget, Options, Result, Tensor};

pub struct Setup {
    memory_limit: usize,
    host: Host,
    /// The allowed folders, as they were when the options were applied.
    #[cfg(feature = "files")]
    files: FileAccess,
}

impl Setup {
    pub fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            memory_limit: options.memory_limit,
            host: options.host.clone(),
            #[cfg(feature = "files")]
            files: FileAccess::under(&options.folders)?,
        })
    }

    pub fn start(&self) -> Session {
        let mut session = Session::new(Budget::new(self.memory_limit));
        *session.shared() = self.host.clone();
        #[cfg(feature = "files")]
        session.shared::<FileAccess>().clone_from(&self.files);
        session
    }

    /// The contents of a file that the model names.
    #[cfg(feature = "files")]
    pub fn read(&self, path: &Path, budget: &Budget) -> Result<SharedBytes> {
        let permit = self.files.permit(path.as_os_str().as_encoded_bytes(), Naming::Exact)?;
        Ok(std::sync::Arc::new(permit.read(budget)?))
    }

    #[cfg(not(feature = "files"))]
    pub fn read(&self, path: &Path, _: &Budget) -> Result<SharedBytes> {
        Err(crate::runtime::unsupported!("reading {path:?} needs the `files` feature"))
    }
}

/// Allows the paths in the caller's inputs, in place of those given before.
#[cfg_attr(not(feature = "files"), allow(unused))]
pub fn give_paths(session: &mut Session, inputs: &[Tensor]) {
    #[cfg(feature = "files")]
    session.shared::<FileAccess>().give(inputs);
}
