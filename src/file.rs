//! A model's file, read but not compiled.

use std::path::{Path, PathBuf};
use std::{fmt, fs::File, io, io::Read, sync::Arc};

use crate::runtime::{Buffer, Lease, SharedBytes, model};
use crate::{Budget, Error, ErrorKind, Model, Options, Result};

/// The bytes of a `.tflite` file, to look into or to compile more than once. Clones share them.
#[derive(Clone)]
pub struct ModelFile {
    bytes: SharedBytes,
    path: Option<PathBuf>,
}

impl ModelFile {
    /// Reads a file, which must be within the options' [memory limit](Options::memory_limit).
    pub fn read(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let (path, limit) = (path.as_ref(), options.memory_limit);
        let bytes: SharedBytes = match read_regular(path, limit) {
            Some(bytes) => Arc::new(bytes),
            None => Arc::new(read(path, limit).map_err(|error| unreadable(path, error))?),
        };
        Ok(Self { bytes, path: Some(path.into()) })
    }

    /// A file that is in memory already.
    pub fn new(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self { bytes: Arc::new(bytes), path: None }
    }

    /// Its contents.
    pub fn bytes(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }

    /// Where it was read from.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Verifies it, and gives its tables as TFLite's schema has them.
    pub fn schema(&self) -> Result<model::Model<'_>> {
        model::Model::read(self.bytes()).map_err(|error| self.blame(error.into()))
    }

    /// Checks and compiles it. The model does not keep the bytes.
    pub fn compile(&self, options: &Options) -> Result<Model> {
        let folder = self.path().and_then(Path::parent).unwrap_or(Path::new(""));
        Model::compile(self.bytes.clone(), folder, options).map_err(|error| self.blame(error))
    }

    pub(crate) fn blame(&self, error: Error) -> Error {
        self.path().map(Path::display).into_iter().fold(error, Error::within)
    }
}

impl fmt::Debug for ModelFile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("ModelFile")
            .field("path", &self.path)
            .field("size", &self.bytes().len())
            .finish()
    }
}

/// A regular file, in huge pages if it is large. [`read`] takes what this does not, and says why it fails.
fn read_regular(path: &Path, limit: usize) -> Option<Buffer> {
    let len = std::fs::metadata(path).ok().filter(|it| it.is_file() && it.len() > 0)?.len();
    let budget = Budget::new(limit);
    let mut bytes = budget.in_bulk(len.try_into().ok()?, || budget.allocate(len)).ok()?;
    File::open(path).ok()?.read_exact(&mut bytes).ok().map(|()| bytes)
}

/// Asks a budget before each part, since a device or a pipe may never end.
pub(crate) fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let (mut lease, mut part) = (Lease::new(&Budget::new(limit)), file.metadata()?.len() + 1);
    loop {
        let counted = lease.resize(lease.bytes().saturating_add(part));
        counted.map_err(|error| io::Error::new(io::ErrorKind::OutOfMemory, error))?;
        bytes.try_reserve_exact(part as usize)?;
        if (&file).take(part).read_to_end(&mut bytes)? < part as usize {
            return Ok(bytes);
        }
        part = lease.bytes() / 8 + 4096;
    }
}

fn unreadable(path: &Path, error: io::Error) -> Error {
    let is_too_large = error.kind() == io::ErrorKind::OutOfMemory;
    let kind = if is_too_large { ErrorKind::OutOfMemory } else { ErrorKind::Io };
    Error::new(kind, error).within(path.display())
}
