//! A model's file, which is let go once it is compiled, and read again if a caller asks for more of it.

use std::{fs::File, io, os::unix::fs::FileExt, sync::Arc, time::SystemTime};

use flexlite::{Budget, Error, ErrorKind, ModelFile, Result};

/// Where a model's bytes come from.
#[derive(Clone)]
pub struct Source {
    file: Option<ModelFile>,
    /// Open, so that it can be read after it has been moved or deleted.
    on_disk: Option<Arc<(File, Stamp)>>,
}

type Stamp = (u64, SystemTime);

impl Source {
    /// The source of a file that has just been read.
    pub fn new(file: ModelFile) -> Self {
        let open = |path| {
            let handle = File::open(path).ok()?;
            let stamp = stamp(&handle).ok().filter(|it| it.0 == file.bytes().len() as u64)?;
            Some(Arc::new((handle, stamp)))
        };
        // Opening a pipe again would wait for another writer.
        Self { on_disk: file.path().filter(|path| path.is_file()).and_then(open), file: Some(file) }
    }

    /// The file.
    pub fn file(&mut self) -> Result<&ModelFile> {
        if let (None, Some(on_disk)) = (&self.file, &self.on_disk) {
            let mut bytes = Budget::default().allocate(on_disk.1.0)?;
            read_again(on_disk, &mut bytes).map_err(|error| {
                Error::new(ErrorKind::Io, error).within("reading the model again")
            })?;
            self.file = Some(ModelFile::new(bytes));
        }
        Ok(self.file.as_ref().expect("only a file on disk is let go"))
    }

    /// Frees the bytes, if they can be had again.
    pub fn let_go(&mut self) {
        self.file.take_if(|_| self.on_disk.is_some());
    }
}

fn stamp(file: &File) -> io::Result<Stamp> {
    let metadata = file.metadata()?;
    Ok((metadata.len(), metadata.modified()?))
}

fn read_again((file, first): &(File, Stamp), bytes: &mut [u8]) -> io::Result<()> {
    if stamp(file)? != *first {
        return Err(io::Error::other("its file has changed since it was loaded"));
    }
    file.read_exact_at(bytes, 0)
}
