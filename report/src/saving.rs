//! Writes the files that a user asks for, each whole or not at all.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flexlite_delegate::draft::Draft;

/// What writes a file's contents.
pub type Contents<'a> = dyn Fn(&mut dyn Write) -> io::Result<()> + 'a;

/// Tells whether a file can be saved there, which is better known before minutes of timing.
pub fn check(path: &Path, model: &Path) -> Result<()> {
    let is_model = path.canonicalize().is_ok_and(|own| model.canonicalize().ok() == Some(own));
    ensure!(!is_model, "{}: it is the model", writing(path));
    draft(path, &|_| Ok(())).map(drop)
}

/// Replaces the file once the new one is complete on the disk.
pub fn save(path: &Path, contents: &Contents) -> Result<()> {
    Draft::commit(&[draft(path, contents)?]).with_context(|| writing(path))
}

/// Writes what is to replace the file, or the file that a symbolic link leads to.
pub fn draft(path: &Path, contents: &Contents) -> Result<Draft> {
    let target = path.canonicalize().unwrap_or_else(|_| path.into());
    Draft::write(&target, contents).with_context(|| writing(path))
}

fn writing(path: &Path) -> String {
    format!("writing {}", path.display())
}
