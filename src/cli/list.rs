//! `flexlite ops` and `flexlite devices`.

use anyhow::Result;
use serde_json::{Value, json};

use super::engine::Engine;
use super::report::{self, Report, counted, print_json};
use crate::catalog::{DeviceInfo, OpInfo};
use crate::{ElementType, InstructionSet, Options};

pub fn ops(json: bool) -> Result<()> {
    let ops = crate::catalog::ops().into_iter();
    if json {
        let describe = |OpInfo { name, kind, types, note }| {
            let types = Vec::from_iter(types.iter().map(ElementType::name));
            json!({ "name": name, "kind": kind, "types": types, "note": note })
        };
        return Ok(print_json(&ops.map(describe).collect())?);
    }
    let mut report = Report::default();
    report.table(ops.map(|op| vec![op.name, op.kind.into(), op.types.to_string(), op.note.into()]));
    Ok(report.print()?)
}

pub fn devices(engine: &Engine, json: bool) -> Result<()> {
    let options = engine.options()?;
    let (devices, plugins) = (crate::catalog::devices(&options)?.into_iter(), plugins(&options)?);
    let sets = InstructionSet::ALL.into_iter().filter(|set| set.is_available());
    let sets = Vec::from_iter(sets.map(InstructionSet::name));
    let (chosen, threads) = (options.kernels.name(), options.thread_count());
    if json {
        let describe =
            |DeviceInfo { name, device_type, platform, priority, kernels, file, description }| {
                json!({
                    "name": name, "type": device_type, "platform": platform, "priority": priority,
                    "kernels": kernels, "file": file, "hardware": description.name,
                    "is_software": description.is_software, "memory_bytes": description.memory,
                    "allocator": description.allocator.map(|stats| stats.strategy.to_string()),
                })
            };
        return Ok(print_json(&json!({
            "devices": Vec::from_iter(devices.map(describe)),
            "plugins": Vec::from_iter(plugins.into_iter().map(|(object, _)| object)),
            "available_kernels": sets, "kernels": chosen, "threads": threads,
        }))?);
    }
    let mut report = Report::default();
    report.table(devices.map(
        |DeviceInfo { name, platform, priority, kernels, description, .. }| {
            let details = [
                Some(description.name).filter(|name| !name.is_empty()),
                description.is_software.then(|| "software".into()),
                description.memory.map(report::bytes),
                description.allocator.map(|stats| format!("{} allocator", stats.strategy)),
            ];
            let details = Vec::from_iter(details.into_iter().flatten()).join(", ");
            vec![
                name,
                platform,
                format!("priority {priority}"),
                counted(kernels, "kernel"),
                details,
            ]
        },
    ));
    plugins.iter().for_each(|(_, line)| report.line(format!("plugin   {line}")));
    report.line(format!("kernels  {chosen} (this processor runs {})", sets.join(", ")));
    report.line(format!("threads  {threads}"));
    Ok(report.print()?)
}

/// Each plugin as JSON and as text.
#[cfg(all(feature = "plugins", target_os = "linux"))]
fn plugins(options: &Options) -> Result<Vec<(Value, String)>> {
    let describe = |plugin: crate::catalog::PluginInfo| {
        let crate::catalog::PluginInfo {
            file, platform, device_types, devices, kernels, ops, ..
        } = &plugin;
        let parts = [
            platform.as_ref().map(|name| format!("platform {name}")),
            (!device_types.is_empty()).then(|| format!("type {}", device_types.join(" and "))),
            platform.as_ref().map(|_| counted(*devices, "device")),
            plugin.allocator.map(|strategy| format!("{strategy} allocator")),
            Some(counted(*kernels, "kernel")),
            (*ops > 0).then(|| counted(*ops, "op definition")),
            plugin.has_optimizer.then(|| "optimizer".into()),
            plugin.has_profiler.then(|| "profiler".into()),
        ];
        let object = json!({
            "file": file, "platform": platform, "types": device_types, "devices": devices,
            "allocator": plugin.allocator.map(|strategy| strategy.to_string()),
            "kernels": kernels, "op_definitions": ops,
            "optimizer": plugin.has_optimizer, "profiler": plugin.has_profiler,
        });
        (object, format!("{file}: {}", Vec::from_iter(parts.into_iter().flatten()).join(", ")))
    };
    Ok(crate::catalog::plugins(options)?.into_iter().map(describe).collect())
}

#[cfg(not(all(feature = "plugins", target_os = "linux")))]
fn plugins(_: &Options) -> Result<Vec<(Value, String)>> {
    Ok(Vec::new())
}
