//! Finds the configurations, and tries each.

use std::path::PathBuf;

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
            survey.try_drivers("built-in drivers", &[]);
            survey.try_plugins(plugins);
        }
    }
    survey.found
}

impl Survey<'_> {
    fn try_plugins(&mut self, plugins: &[PathBuf]) {
        // One may hold kernels for another's device, so they are parted only if they fail together.
        if plugins.len() > 1 && self.launcher.run(&Trial::List, plugins).is_ok() {
            return self.try_drivers("plugins", plugins);
        }
        for file in plugins {
            self.try_drivers(&file.display().to_string(), std::slice::from_ref(file));
        }
    }

    /// Tries each device of these plugins, or with none, of the built-in drivers.
    fn try_drivers(&mut self, source: &str, plugins: &[PathBuf]) {
        let platforms = match self.launcher.run(&Trial::List, plugins) {
            Ok(platforms) => platforms,
            Err(error) => return self.add(source, Trial::List, Err(error)),
        };
        for Message { header, .. } in &platforms {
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
