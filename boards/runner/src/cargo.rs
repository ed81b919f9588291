//! Builds a package of `boards/` for a board.
//!
//! Cargo compiles the libraries once for each board, and keeps each variant of the package apart
//! because its arguments differ. So it also knows when a variant is up to date.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use flexlite::firmware::{Board, Compiled, Form};

/// The folder `boards`.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the package is in a folder")
}

pub struct Firmware<'a> {
    pub board: Board,
    pub package: &'a str,
    /// The name of the file that the package builds to.
    pub product: &'a str,
    /// Those besides the board's kernels.
    pub features: Vec<&'a str>,
    /// Firmware with a heap has the profile that links quickly.
    pub has_heap: bool,
    pub environment: Vec<(&'a str, String)>,
    /// What the package finds in the folder `FLEXLITE_MODEL`.
    pub model: Option<&'a Compiled>,
}

impl<'a> Firmware<'a> {
    /// A package that has a feature `heap` for the models that need one.
    pub fn of(
        board: Board,
        package: &'a str,
        product: &'a str,
        model: Option<&'a Compiled>,
    ) -> Self {
        let has_heap = model.is_none_or(|model| matches!(model.form, Form::Loaded(_)));
        let features = Vec::from_iter(has_heap.then_some("heap"));
        Self { board, package, product, features, has_heap, environment: Vec::new(), model }
    }

    /// Gives the product's path, which stays valid while other builds go on.
    pub fn build(&self) -> Result<PathBuf> {
        let Self { board, package, product, features, has_heap, environment, model } = self;
        let mut hasher = DefaultHasher::new();
        let contents = model.map(|model| (model.source("model"), model.data()));
        (package, features, has_heap, environment, contents).hash(&mut hasher);
        let target = root().join("target");
        let folder = target.join(format!("models/{}/{:016x}", board.name, hasher.finish()));
        fs::create_dir_all(&folder).with_context(|| folder.display().to_string())?;

        // In each profile, every variant's product passes through the same path.
        let lock = File::create(target.join(format!("models/{has_heap}.lock")))?;
        lock.lock()?;
        let kept = folder.join(product);
        if let Some(model) = model.filter(|_| !kept.exists()) {
            model.write(&folder, "model")?;
        }
        succeed(Command::new(root().join("toolchain")).arg(board.triple))?;

        let (profile, subfolder) =
            if *has_heap { ("dev", "debug") } else { ("release", "release") };
        let mut cargo = Command::new("cargo");
        // The board's folder has its target and flags, which these variables would override.
        cargo.current_dir(root().join(board.name));
        for variable in ["CARGO_BUILD_TARGET", "CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS"] {
            cargo.env_remove(variable);
        }
        cargo.envs(environment.clone()).env("FLEXLITE_MODEL", &folder);
        cargo.args(["rustc", "--quiet", "--package", package, "--profile", profile]);
        cargo.args(["--features", &[&[board.kernels.name()], &features[..]].concat().join(",")]);
        cargo.arg("--target-dir").arg(&target);
        cargo.args(["--", "-Clink-arg=-Tlink.x", "-L"]).arg(root().join(board.name));
        succeed(cargo.arg(format!("-Clink-arg=-Map={}", folder.join("map").display())))?;

        let built = fs::read(target.join(board.triple).join(subfolder).join(product))?;
        if fs::read(&kept).ok().as_ref() != Some(&built) {
            let new = kept.with_extension("new");
            fs::write(&new, built).and_then(|()| fs::rename(&new, &kept))?;
        }
        Ok(kept)
    }
}

/// Standard output is kept for reports.
fn succeed(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let status = command.stdout(std::io::stderr()).status().with_context(|| name.clone())?;
    ensure!(status.success(), "building the firmware failed: {name} ended with {status}");
    Ok(())
}
