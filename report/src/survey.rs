//! Finds the configurations, and tries each.

use std::{path::PathBuf, slice};

use anyhow::{Context, Result, anyhow};

use crate::child::{Launcher, Message};
use crate::configuration::{Configuration, Figures};
use crate::outline::Outline;
use crate::summary::Comparison;
use crate::trial::Trial;
use crate::{Request, difference, string};

struct Survey<'a> {
    launcher: &'a Launcher<'a>,
    found: Comparison,
    /// The outputs of the first configuration that ran.
    reference: Option<Vec<Message>>,
}

pub fn compare(request: &Request, outline: Outline, launcher: &Launcher) -> Comparison {
    let Request { device, plugins, .. } = *request;
    let on_cpu = if outline.flex_ops().is_empty() { "plain CPU" } else { "CPU with Flex ops" };
    let model = request.model.display().to_string();
    let found = Comparison { model, outline, configurations: Vec::new(), absent: Vec::new() };
    let mut survey = Survey { launcher, found, reference: None };

    for (name, trial) in [(on_cpu, Trial::Runtime), ("Flex delegate", Trial::Delegate)] {
        // Plugins would add to its start-up and memory, but one may have a kernel that it needs.
        let outcome = survey.measure(&trial, &[]).or_else(|error| match plugins {
            [] => Err(error),
            _ => survey.measure(&trial, plugins),
        });
        survey.add(name, trial, outcome);
    }
    match device {
        Some(name) => survey.try_device(name, name, plugins),
        None => {
            let built_in = survey.list("built-in drivers", &[]);
            survey.try_platforms(&built_in.unwrap_or_default(), &[]);
            survey.try_plugins(plugins);
        }
    }
    survey.found
}

impl Survey<'_> {
    /// A device is tried without the other devices' plugins, whose memory and faults are not its own.
    fn try_plugins(&mut self, files: &[PathBuf]) {
        let (mut drivers, mut kernels_only) = (Vec::new(), Vec::new());
        for file in files {
            match self.list(&file.display().to_string(), slice::from_ref(file)) {
                Some(platforms) if platforms.is_empty() => kernels_only.push(file.clone()),
                Some(platforms) => drivers.push((file, platforms)),
                None => {}
            }
        }
        for (file, platforms) in drivers {
            self.try_platforms(&platforms, &[slice::from_ref(file), &kernels_only].concat());
        }
    }

    /// The platforms of these plugins, or with none, those that are built in.
    fn list(&mut self, source: &str, plugins: &[PathBuf]) -> Option<Vec<Message>> {
        let platforms = self.launcher.run(&Trial::List, plugins);
        platforms.map_err(|error| self.add(source, Trial::List, Err(error))).ok()
    }

    fn try_platforms(&mut self, platforms: &[Message], plugins: &[PathBuf]) {
        for Message { header, .. } in platforms {
            let kind = string(&header["type"]);
            match header["count"].as_u64() {
                None => self.add(kind, Trial::List, Err(anyhow!("{}", string(&header["error"])))),
                Some(0) => self.found.absent.push(kind.into()),
                Some(count) => (0..count).for_each(|ordinal| {
                    let device = format!("{kind}:{ordinal}");
                    let is_named = |it: &Configuration| it.trial == Trial::Device(device.clone());
                    let name = match self.found.configurations.iter().any(is_named) {
                        true => format!("{device} of {}", string(&header["file"])),
                        false => device.clone(),
                    };
                    self.try_device(&name, &device, plugins);
                }),
            }
        }
    }

    fn try_device(&mut self, name: &str, device: &str, plugins: &[PathBuf]) {
        let trial = Trial::Device(device.into());
        let outcome = self.measure(&trial, plugins);
        self.add(name, trial, outcome);
    }

    fn measure(&mut self, trial: &Trial, plugins: &[PathBuf]) -> Result<Figures> {
        let mut outputs = self.launcher.run(trial, plugins)?;
        let figures = outputs.pop().context("it gave no figures")?.header;
        let differences = match &self.reference {
            Some(reference) => difference::between(reference, &outputs)?,
            None => Vec::new(),
        };
        self.reference.get_or_insert(outputs);
        Ok(Figures::new(figures, differences, &self.found.outline))
    }

    fn add(&mut self, name: &str, trial: Trial, outcome: Result<Figures>) {
        self.found.configurations.push(Configuration::new(name, trial, outcome));
    }
}
