//! Adds TensorFlow's device plugins to the drivers.

use std::{env, path::PathBuf};

#[cfg(all(feature = "plugins", target_os = "linux"))]
pub use flexlite_plugin::PluginInfo;

use crate::{Result, device::Factory};

/// The paths in the variable that TensorFlow reads, which colons separate.
pub fn from_environment() -> Vec<PathBuf> {
    let listed = env::var_os("TF_PLUGGABLE_DEVICE_LIBRARY_PATH").unwrap_or_default();
    env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()).collect()
}

/// The libraries at these paths. A path that has none stays, to be refused when it is loaded.
#[cfg(feature = "cli")]
pub fn files(paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in paths {
        #[cfg(all(feature = "plugins", target_os = "linux"))]
        if let Ok(libraries) = flexlite_plugin::libraries(path) {
            files.extend(libraries);
            continue;
        }
        files.push(path.clone());
    }
    files
}

/// Loads the plugins that these options name, and tells what each has registered.
#[cfg(all(feature = "plugins", target_os = "linux"))]
pub fn plugins(options: &crate::Options) -> Result<Vec<PluginInfo>> {
    options.registry()?;
    flexlite_plugin::Plugins::load(&options.plugins)?.describe()
}

/// The factories, of which the first is the CPU's, with those of the plugins at these paths.
#[cfg(all(feature = "plugins", target_os = "linux"))]
pub fn added_to(
    mut factories: Vec<Factory>,
    paths: &[PathBuf],
    wants_gpu: bool,
) -> Result<Vec<Factory>> {
    let (plugins, cpu) = (flexlite_plugin::Plugins::load(paths)?, factories[0].platform.clone());
    let added = plugins.factories(&cpu);
    factories[0].platform = plugins.extend_cpu(cpu);
    // As in TensorFlow, a plugin of type GPU takes the place of the built-in driver.
    factories.retain(|Factory { platform, .. }| {
        let is_alike = |new: &Factory| new.platform.device_type() == platform.device_type();
        !(platform.is_on_demand() && added.iter().any(is_alike))
    });
    let gpu = factories.iter().position(|factory| factory.platform.device_type() == "GPU");
    if let Some(gpu) = gpu.filter(|_| !paths.is_empty() && flexlite_plugin::has_global_llvm()) {
        if wants_gpu {
            return Err(crate::runtime::unsupported!(
                "a plugin has brought an LLVM of its own, with which Vulkan's drivers cannot share a process"
            ));
        }
        factories.remove(gpu);
    }
    factories.extend(added);
    Ok(factories)
}

#[cfg(not(all(feature = "plugins", target_os = "linux")))]
pub fn added_to(factories: Vec<Factory>, paths: &[PathBuf], _: bool) -> Result<Vec<Factory>> {
    match paths.first() {
        None => Ok(factories),
        Some(path) => Err(crate::runtime::unsupported!(
            "loading {path:?} needs Linux and the `plugins` feature"
        )),
    }
}
