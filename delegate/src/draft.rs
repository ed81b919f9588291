//! Files that appear whole or not at all.

use alloc::vec::Vec;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The temporary names in use. Files get and lose such a name only while this is locked.
static TEMPORARY: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A file that is whole on the disk under a temporary name. Dropping it removes it.
pub struct Draft {
    temporary: PathBuf,
    target: PathBuf,
}

impl Draft {
    /// Writes what is to replace the file at `target`, whose permissions it takes.
    pub fn write(
        target: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Self> {
        let (draft, file) = Self::create(target)?;
        let mut writer = BufWriter::with_capacity(1 << 16, &file);
        write(&mut writer)?;
        writer.flush()?;
        file.sync_all().map(|()| draft)
    }

    /// A hard link to `source` that is to replace the file at `target`.
    pub fn link(target: &Path, source: &Path) -> io::Result<Self> {
        replaced(target)?;
        let draft = Self::beside(target)?;
        let _names = temporary_names();
        fs::hard_link(source, &draft.temporary)?;
        Ok(draft)
    }

    /// Where it is now.
    pub fn path(&self) -> &Path {
        &self.temporary
    }

    /// Gives drafts of one folder their names, each in one step that a loss of power cannot undo.
    /// [`abandon_all`](Self::abandon_all) comes before all of them or after.
    pub fn commit(drafts: &[Self]) -> io::Result<()> {
        let names = temporary_names();
        drafts.iter().try_for_each(|draft| fs::rename(&draft.temporary, &draft.target))?;
        drop(names);
        if let Some(folder) = drafts.first().and_then(|draft| draft.temporary.parent()) {
            // Not every system can open or flush a folder.
            _ = File::open(folder).and_then(|folder| folder.sync_all());
        }
        Ok(())
    }

    /// Removes every draft of a process that is about to end. A thread that goes on to make,
    /// commit or drop one waits for ever.
    pub fn abandon_all() {
        let names = temporary_names();
        names.iter().for_each(|name| _ = fs::remove_file(name));
        core::mem::forget(names);
    }

    fn create(target: &Path) -> io::Result<(Self, File)> {
        let old = replaced(target)?.map(|old| old.permissions());
        if old.as_ref().is_some_and(fs::Permissions::readonly) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let draft = Self::beside(target)?;
        let names = temporary_names();
        let file = File::create_new(&draft.temporary)?;
        drop(names);
        match old {
            Some(old) if old != file.metadata()?.permissions() => file.set_permissions(old)?,
            _ => {}
        }
        Ok((draft, file))
    }

    /// Takes a name, and makes no file.
    fn beside(target: &Path) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        let builder = builder.prefix(".flexlite-").rand_bytes(16).disable_cleanup(true);
        let name = builder.make_in(target.parent().unwrap_or(target), |_| Ok(()))?;
        temporary_names().push(name.path().into());
        Ok(Self { temporary: name.path().into(), target: target.into() })
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let mut names = temporary_names();
        _ = fs::remove_file(&self.temporary);
        names.retain(|name| name.as_os_str() != self.temporary.as_os_str());
    }
}

fn temporary_names() -> MutexGuard<'static, Vec<PathBuf>> {
    TEMPORARY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The file that is at this path now, if there is one.
fn replaced(target: &Path) -> io::Result<Option<fs::Metadata>> {
    match fs::metadata(target) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        found => regular(found?).map(Some),
    }
}

/// A pipe or a device may never answer, and must not be replaced.
pub(crate) fn regular(metadata: fs::Metadata) -> io::Result<fs::Metadata> {
    match metadata.is_file() {
        true => Ok(metadata),
        false => Err(io::Error::other("it is not a regular file")),
    }
}
