//! The plugins that one model or eager context uses.

use std::path::{Path, PathBuf};
use std::{fs, io, ptr, sync::Arc};

use flexlite_device::{Factory, Platform, allocator::Strategy};
use flexlite_runtime::{Error, ErrorKind, Result, sort};

use crate::{device::PluginPlatform, offer::Offer, plugin::Plugin};

/// Plugins that have loaded, and do not conflict.
#[derive(Clone, Default)]
pub struct Plugins(Vec<&'static Plugin>);

/// What a plugin has registered.
#[derive(Clone, Debug)]
pub struct PluginInfo {
    /// Its library.
    pub file: String,
    /// The name of its platform, if it has one.
    pub platform: Option<String>,
    /// The device types of its platform, kernels and optimizer.
    pub device_types: Vec<String>,
    /// How many devices its platform finds.
    pub devices: usize,
    /// The allocator that its platform asks for.
    pub allocator: Option<Strategy>,
    /// How many kernels it has.
    pub kernels: usize,
    /// How many ops it defines.
    pub ops: usize,
    /// Whether it has a graph optimizer.
    pub has_optimizer: bool,
    /// Whether it has a profiler.
    pub has_profiler: bool,
}

impl Plugins {
    /// Loads libraries. A path is one of them, or a folder whose `.so` files load in order of name.
    pub fn load(paths: &[PathBuf]) -> Result<Self> {
        let mut plugins = Self::default();
        for path in paths {
            let files = libraries(path);
            for file in files.map_err(|it| Error::new(ErrorKind::Io, it).within(path.display()))? {
                plugins.add(Plugin::load(&file)?)?;
            }
        }
        Ok(plugins)
    }

    fn add(&mut self, new: &'static Plugin) -> Result<()> {
        if self.0.iter().any(|old| ptr::eq(*old, new)) {
            return Ok(());
        }
        for old in &self.0 {
            if let Some(what) = conflict(old, new) {
                let cause = format_args!("{what} is registered already, by {}", old.file);
                return Err(Error::new(ErrorKind::Usage, cause).within(new.file));
            }
        }
        self.0.push(new);
        Ok(())
    }

    /// A factory for each platform. What a plugin's optimizer leaves with no kernel runs on `cpu`.
    pub fn factories(&self, cpu: &Arc<dyn Platform>) -> Vec<Factory> {
        let drivers = self.0.iter().filter_map(|plugin| plugin.driver.as_ref());
        let factories = drivers.map(|driver| {
            let offer = Arc::new(Offer::new(&self.0, &driver.device_type));
            let platform = PluginPlatform { driver: Some(driver), offer, cpu: cpu.clone() };
            Factory { platform: Arc::new(platform), priority: Factory::PLUGIN_PRIORITY }
        });
        factories.collect()
    }

    /// The CPU's platform, with the kernels, optimizer and profilers that plugins have for its type.
    pub fn extend_cpu(&self, cpu: Arc<dyn Platform>) -> Arc<dyn Platform> {
        match Offer::new(&self.0, cpu.device_type()) {
            offer if offer.is_empty() => cpu,
            offer => Arc::new(PluginPlatform { driver: None, offer: Arc::new(offer), cpu }),
        }
    }

    /// What each has registered.
    pub fn describe(&self) -> Result<Vec<PluginInfo>> {
        let describe = |Plugin { file, driver, registered, optimizer, profiler }: &Plugin| {
            let named = (driver.iter().map(|driver| &driver.device_type))
                .chain(registered.kernels.iter().map(|kernel| &kernel.definition.device_type))
                .chain(optimizer.iter().map(|optimizer| &optimizer.device_type));
            let mut device_types = Vec::new();
            for device_type in named {
                if !device_types.contains(device_type) {
                    device_types.push(device_type.clone());
                }
            }
            Ok(PluginInfo {
                file: (*file).into(),
                platform: driver.as_ref().map(|driver| driver.name.clone()),
                device_types,
                devices: driver.as_ref().map_or(Ok(0), |driver| driver.device_count())?,
                allocator: driver.as_ref().map(|driver| driver.strategy),
                kernels: registered.kernels.len(),
                ops: registered.ops.len(),
                has_optimizer: optimizer.is_some(),
                has_profiler: profiler.is_some(),
            })
        };
        self.0.iter().copied().map(describe).collect()
    }
}

fn conflict(old: &Plugin, new: &Plugin) -> Option<String> {
    if let (Some(old), Some(new)) = (&old.driver, &new.driver) {
        if old.name == new.name {
            return Some(format!("platform {}", new.name));
        }
        if old.device_type == new.device_type {
            return Some(format!("device type {}", new.device_type));
        }
    }
    if let (Some(old), Some(new)) = (&old.optimizer, &new.optimizer)
        && old.device_type == new.device_type
    {
        return Some(format!("an optimizer for {}", new.device_type));
    }
    let repeated = new.registered.ops.iter().find(|op| old.registered.op(&op.name).is_some());
    repeated.map(|op| format!("op {}", op.name))
}

/// The file at this path, or the `.so` files of this folder in order of name.
pub fn libraries(path: &Path) -> io::Result<Vec<PathBuf>> {
    if fs::metadata(path)?.is_file() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        let name = entry.file_name();
        let name = name.to_string_lossy();
        let unversioned = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
        if unversioned.ends_with(".so") && entry.path().is_file() {
            files.push(entry.path());
        }
    }
    sort::by(&mut files, Ord::cmp);
    match files.is_empty() {
        true => Err(io::Error::other("the folder has no .so file")),
        false => Ok(files),
    }
}
