//! Which paths a model may use.

use alloc::{string::String, sync::Arc, vec::Vec};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use flexlite_runtime::{DynamicCall, ElementType, Error, ErrorKind, Result, Tensor, invalid};

use super::pattern;
use super::permit::{Permit, failure};

/// How a path may follow from one that the caller gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    /// It is that path.
    Exact,
    /// It may also be one of the files that TensorFlow makes for a checkpoint of that name.
    Checkpoint,
}

/// What a session's ops may read and write. By default, nothing.
#[derive(Clone, Default)]
pub struct FileAccess {
    /// With every link resolved.
    folders: Arc<[PathBuf]>,
    /// The caller's string inputs to the invoke in progress.
    given: Vec<Tensor>,
}

impl FileAccess {
    /// Access to everything under these folders, which must exist.
    pub fn under(folders: &[PathBuf]) -> Result<Self> {
        let resolve = |folder: &PathBuf| {
            let resolved = folder.canonicalize().and_then(|resolved| match resolved.is_dir() {
                true => Ok(resolved),
                false => Err(io::ErrorKind::NotADirectory.into()),
            });
            resolved.map_err(|error| failure(folder, error).within("allowed folder"))
        };
        Ok(Self { folders: folders.iter().map(resolve).collect::<Result<_>>()?, given: Vec::new() })
    }

    /// The access that a running op has.
    pub fn of(call: &mut DynamicCall) -> Result<Self> {
        if call.invocation.is_rehearsal() {
            return Err(Error::undetermined());
        }
        Ok(call.invocation.session.shared::<Self>().clone())
    }

    /// Allows the paths in these inputs from the caller, in place of any given before.
    pub fn give<'a>(&mut self, inputs: impl IntoIterator<Item = &'a Tensor>) {
        self.given.clear();
        let strings = inputs.into_iter().filter(|input| input.element() == ElementType::String);
        self.given.extend(strings.cloned());
    }

    /// Leave to read and write at a path that came from a model.
    pub fn permit(&self, path: &[u8], naming: Naming) -> Result<Permit> {
        let text = as_text(path)?;
        let resolved = resolve(Path::new(text));
        if self.given().any(|given| given == text) {
            return Ok(Permit::new(text, resolved.map_err(|error| failure(text, error))?));
        }
        // Why a path does not resolve is not told, since that would show what lies outside.
        let is_derived = |resolved: &Path| {
            let mut names = self.given().filter(|_| naming == Naming::Checkpoint);
            names.any(|given| {
                text.strip_prefix(given).is_some_and(pattern::is_checkpoint_suffix)
                    && is_beside(resolved, given)
            })
        };
        match resolved {
            Ok(resolved) if self.is_in_folder(&resolved) || is_derived(&resolved) => {
                Ok(Permit::new(text, resolved))
            }
            _ => Err(refusal(text)),
        }
    }

    /// The checkpoint files that match a pattern, which may have wildcards in its last part.
    pub fn matching(&self, pattern: &[u8]) -> Result<Vec<Permit>> {
        let (itself, text) = (self.permit(pattern, Naming::Checkpoint)?, as_text(pattern)?);
        let (folder, wanted) = split(text);
        if !pattern::has_wildcards(wanted) || itself.exists() {
            return Ok([itself].into());
        }
        let listed = Path::new(folder).join(".");
        let mut names = Vec::new();
        for entry in fs::read_dir(&listed).map_err(|error| failure(text, error))? {
            let name = entry.map_err(|error| failure(text, error))?.file_name();
            names.extend(name.into_string().ok().filter(|name| pattern::matches(wanted, name)));
        }
        flexlite_runtime::sort::by(&mut names, Ord::cmp);
        let permit = |name: String| {
            let path = [folder, &name].concat();
            let is_inside =
                |resolved: &Path| is_beside(resolved, text) || self.is_in_folder(resolved);
            let resolved = resolve(Path::new(&path)).ok().filter(|resolved| is_inside(resolved));
            Ok(Permit::new(&path, resolved.ok_or_else(|| refusal(&path))?))
        };
        names.into_iter().map(permit).collect()
    }

    fn given(&self) -> impl Iterator<Item = &str> {
        let strings =
            self.given.iter().flat_map(Tensor::strings).flat_map(|strings| strings.iter());
        strings.flat_map(str::from_utf8).filter(|given| !given.is_empty())
    }

    fn is_in_folder(&self, resolved: &Path) -> bool {
        let parent = resolved.parent().unwrap_or(resolved);
        self.folders.iter().any(|folder| parent.starts_with(folder))
    }
}

fn as_text(path: &[u8]) -> Result<&str> {
    /// Linux's limit, which also keeps messages and pattern matching short.
    const LONGEST: usize = 4096;
    let text = str::from_utf8(path).ok().filter(|text| (1..=LONGEST).contains(&text.len()));
    text.ok_or_else(|| {
        let start = String::from_utf8_lossy(&path[..path.len().min(80)]);
        invalid!("the path {start:?} is empty, too long or not UTF-8")
    })
}

fn refusal(path: &str) -> Error {
    let cause = format_args!(
        "the model may not use the path {path:?}: it was not passed as an input, and does not lead \
         into an allowed folder (--allow-dir, or Options::allow_dir)"
    );
    Error::new(ErrorKind::Forbidden, cause)
}

/// The folder, with its last separator, and the name in it.
fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind(std::path::is_separator).map_or(0, |last| last + 1))
}

/// Whether a resolved path lies under the folder that holds `other`.
fn is_beside(resolved: &Path, other: &str) -> bool {
    resolve(&Path::new(split(other).0).join(".")).is_ok_and(|folder| resolved.starts_with(folder))
}

/// The absolute path with no links or `..`. Its last parts need not exist yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let exists = |ancestor: &&Path| ancestor.symlink_metadata().is_ok();
    let existing = path.ancestors().find(exists).ok_or(io::ErrorKind::NotFound)?;
    let mut resolved = existing.canonicalize()?;
    for part in path.components().skip(existing.components().count()) {
        let Component::Normal(name) = part else { return Err(io::ErrorKind::NotFound.into()) };
        resolved.push(name);
    }
    Ok(resolved)
}

#[cfg(all(test, unix))]
mod tests {
    use alloc::format;
    use std::os::unix::fs::symlink;

    use flexlite_runtime::Budget;

    use super::*;

    /// A folder that holds `inside/file`, `secret`, and links from the first towards the second.
    struct Tree(tempfile::TempDir);

    impl Tree {
        fn new() -> Self {
            let tree = Self(tempfile::tempdir().unwrap());
            fs::create_dir(tree.path("inside")).unwrap();
            for name in ["inside/file", "inside/file2", "secret"] {
                fs::write(tree.path(name), name).unwrap();
            }
            let links = [
                ("file", "near"),
                ("../secret", "far"),
                ("../secret", "linked.index"),
                ("..", "linked_temp"),
                ("../unborn", "dangling"),
            ];
            for (target, name) in links {
                symlink(target, tree.path(&format!("inside/{name}"))).unwrap();
            }
            tree
        }

        fn path(&self, name: &str) -> String {
            format!("{}/{name}", self.0.path().display())
        }

        fn given(&self, names: &[&str]) -> FileAccess {
            let paths = names.iter().map(|name| self.path(name));
            let mut access = FileAccess::default();
            access
                .give([&Tensor::from_strings(&[names.len()], paths, &Budget::default()).unwrap()]);
            access
        }

        fn check(&self, access: &FileAccess, naming: Naming, allowed: &[&str], refused: &[&str]) {
            for name in allowed {
                access.permit(self.path(name).as_bytes(), naming).expect(name);
            }
            for name in refused {
                let error = access.permit(self.path(name).as_bytes(), naming).expect_err(name);
                assert_eq!(error, refusal(&self.path(name)));
            }
        }
    }

    #[test]
    fn a_folder_allows_what_leads_into_it() {
        let tree = Tree::new();
        tree.check(&FileAccess::default(), Naming::Checkpoint, &[], &["inside/file", "secret"]);
        let access = FileAccess::under(&[tree.path("inside").into()]).unwrap();
        let allowed = ["inside/file", "inside/new/deep", "inside/near", "inside/../inside/./file"];
        let refused = [
            "secret",
            "absent",
            "inside",
            "inside2/file",
            "inside/../secret",
            "inside/new/../../secret",
            "inside/far",
            "inside/linked_temp/new",
            "inside/dangling",
        ];
        tree.check(&access, Naming::Exact, &allowed, &refused);
        assert!(FileAccess::under(&[tree.path("secret").into()]).is_err());
    }

    #[test]
    fn a_given_path_allows_itself_and_its_checkpoint_files() {
        let tree = Tree::new();
        let mut access = tree.given(&["inside/model", "inside/far", "inside/linked", "inside"]);
        let derived = [
            "inside/model.index",
            "inside/model.data-00001-of-00002",
            "inside/model-00000-of-00002",
            "inside/model_temp/part-00000-of-00001.index",
            "inside/model_temp_0f3a/part-00000-of-00001.data-00000-of-00001",
        ];
        tree.check(&access, Naming::Exact, &["inside/model", "inside/far"], &derived);
        let refused = [
            "inside/file",
            "inside/model.txt",
            "inside/model2.index",
            "inside/model_temp/../file",
            "inside/model_temp/other",
            "inside/linked.index",
            "inside/linked_temp/part",
        ];
        tree.check(&access, Naming::Checkpoint, &derived, &refused);
        access.give([]);
        tree.check(&access, Naming::Checkpoint, &[], &["inside/model"]);
    }

    #[test]
    fn a_pattern_needs_leave_and_so_does_each_match() {
        let tree = Tree::new();
        let access = tree.given(&["inside/fi*", "inside/f*", "inside/file"]);
        let count = |name| access.matching(tree.path(name).as_bytes()).map(|found| found.len());
        assert_eq!((count("inside/fi*"), count("inside/file-?????-of-00002")), (Ok(2), Ok(0)));
        assert_eq!(count("inside/f*"), Err(refusal(&tree.path("inside/far"))));
        assert_eq!(count("inside/file*"), Err(refusal(&tree.path("inside/file*"))));
    }
}
