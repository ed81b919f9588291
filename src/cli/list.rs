//! `flexlite ops` and `flexlite devices`.

use anyhow::Result;
use serde_json::json;

use super::engine::Engine;
use super::report::{Report, print_json};
use crate::{DeviceInfo, ElementType, InstructionSet, OpInfo};

pub fn ops(json: bool) -> Result<()> {
    let ops = crate::ops().into_iter();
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
    let devices = crate::devices(&options)?.into_iter();
    let sets = InstructionSet::ALL.into_iter().filter(|set| set.is_available());
    let sets = Vec::from_iter(sets.map(InstructionSet::name));
    let (chosen, threads) = (options.kernels.name(), options.thread_count());
    if json {
        let describe = |device: DeviceInfo| {
            json!({
                "name": device.name, "type": device.device_type, "platform": device.platform,
                "priority": device.priority, "ops": device.kernels,
            })
        };
        return Ok(print_json(&json!({
            "devices": Vec::from_iter(devices.map(describe)),
            "available_kernels": sets, "kernels": chosen, "threads": threads,
        }))?);
    }
    let mut report = Report::default();
    report.table(devices.map(|DeviceInfo { name, platform, priority, kernels, .. }| {
        vec![name, platform, format!("priority {priority}"), format!("{kernels} TensorFlow ops")]
    }));
    report.line(format!("kernels  {chosen} (this processor runs {})", sets.join(", ")));
    report.line(format!("threads  {threads}"));
    Ok(report.print()?)
}
