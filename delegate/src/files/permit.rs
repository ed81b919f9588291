//! What an op can do at a path that it may use.

use alloc::string::String;
use core::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use flexlite_runtime::{Budget, Buffer, Error, ErrorKind, Result};

use crate::draft::{Draft, regular};

/// Leave to use one path, which only [`FileAccess`](super::FileAccess) gives.
#[derive(Clone, Debug)]
pub struct Permit {
    /// As the model spells it, for messages.
    name: String,
    path: PathBuf,
}

/// A file that is whole on the disk under a temporary name. Dropping it removes it.
pub struct Staged {
    draft: Draft,
    target: Permit,
}

pub(super) fn failure(path: impl AsRef<Path>, cause: impl Display) -> Error {
    Error::new(ErrorKind::Io, cause).within(path.as_ref().display())
}

impl Permit {
    pub(super) fn new(name: &str, path: PathBuf) -> Self {
        Self { name: name.into(), path }
    }

    /// The path as the model spells it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether anything is there.
    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// Whether both lead to the same place.
    pub fn is_same(&self, other: &Self) -> bool {
        self.path == other.path
    }

    /// The file opened for reading, and its length.
    pub fn open(&self) -> Result<(File, u64)> {
        self.attempt(|| {
            let len = regular(fs::metadata(&self.path)?)?.len();
            Ok((File::open(&self.path)?, len))
        })
    }

    /// The file's contents.
    pub fn read(&self, budget: &Budget) -> Result<Buffer> {
        let (mut file, len) = self.open()?;
        let mut contents = budget.allocate(len).map_err(|error| error.within(&self.name))?;
        self.attempt(|| file.read_exact(&mut contents)).map(|()| contents)
    }

    /// Writes what is to replace the file, and makes its folder if there is none.
    pub fn stage(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Staged> {
        self.stage_with(|| Draft::write(&self.path, write))
    }

    /// Stages the contents of another file, with no copy where the file system has hard links.
    pub fn stage_from(&self, source: &Self) -> Result<Staged> {
        let (mut file, _) = source.open()?;
        // Whoever wrote it may not have. Not every system can flush a file that is open for reading.
        _ = file.sync_all();
        self.stage_with(|| Draft::link(&self.path, &source.path))
            .or_else(|_| self.stage(|writer| io::copy(&mut file, writer).map(drop)))
    }

    /// Removes the file, if that can be done.
    pub fn discard(&self) {
        _ = fs::remove_file(&self.path);
    }

    /// Removes the folder at this path, if it is empty.
    pub fn discard_folder(&self) {
        _ = fs::remove_dir(&self.path);
    }

    /// Gives an error of the system this path's name.
    pub fn attempt<T>(&self, work: impl FnOnce() -> io::Result<T>) -> Result<T> {
        work().map_err(|error| failure(&self.name, error))
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn stage_with(&self, make: impl FnOnce() -> io::Result<Draft>) -> Result<Staged> {
        let draft = self.attempt(|| fs::create_dir_all(self.folder()).and_then(|()| make()))?;
        Ok(Staged { draft, target: self.clone() })
    }
}

impl Staged {
    /// The file where it is now.
    pub fn source(&self) -> Permit {
        Permit::new(&self.target.name, self.draft.path().into())
    }

    /// Gives the file its name in one step, which a loss of power cannot undo.
    pub fn commit(self) -> Result<()> {
        self.target.attempt(|| Draft::commit(&[self.draft]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_changes_only_when_a_whole_one_is_committed() {
        let (folder, budget) = (tempfile::tempdir().unwrap(), &Budget::default());
        let permit = Permit::new("file", folder.path().join("new/file"));
        permit.stage(|file| file.write_all(b"old")).unwrap().commit().unwrap();

        let full = |file: &mut dyn Write| file.write_all(b"ne").and(Err(io::Error::other("full")));
        assert_eq!(permit.stage(full).err(), Some(failure("file", "full")));
        let staged = permit.stage(|file| file.write_all(b"new")).unwrap();
        assert_eq!(&*permit.read(budget).unwrap(), b"old");
        staged.commit().unwrap();
        assert_eq!(&*permit.read(budget).unwrap(), b"new");
        assert_eq!(fs::read_dir(permit.folder()).unwrap().count(), 1);
        assert_eq!(permit.read(&Budget::new(2)).err().unwrap().kind(), ErrorKind::OutOfMemory);
    }
}
