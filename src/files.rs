//! Tells a session which files its ops may use. Without the `files` feature no op uses any.

#[cfg(feature = "files")]
use crate::delegate::files::FileAccess;
use crate::runtime::Session;
use crate::{Budget, Options, Result, Tensor};

/// The folders that the options allow, as they were when the model was loaded.
pub struct Files(#[cfg(feature = "files")] FileAccess);

#[cfg_attr(not(feature = "files"), allow(unused))]
impl Files {
    pub fn new(options: &Options) -> Result<Self> {
        let folders = &options.folders;
        Ok(Self(
            #[cfg(feature = "files")]
            FileAccess::under(folders)?,
        ))
    }

    /// A new session that may use them.
    pub fn session(&self, budget: Budget) -> Session {
        let mut session = Session::new(budget);
        #[cfg(feature = "files")]
        session.shared::<FileAccess>().clone_from(&self.0);
        session
    }
}

/// Allows the paths in the caller's inputs, in place of those given before.
#[cfg_attr(not(feature = "files"), allow(unused))]
pub fn give<'a>(session: &mut Session, inputs: impl IntoIterator<Item = &'a Tensor>) {
    #[cfg(feature = "files")]
    session.shared::<FileAccess>().give(inputs);
}
