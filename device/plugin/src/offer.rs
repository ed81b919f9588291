//! What a set of plugins has for one device type, and the choice among its kernels.

use flexlite_device::tensorflow::proto::OpDef;
use flexlite_device::tensorflow::{self, Attribute, Operation};
use flexlite_runtime::{ElementType, Result, ensure, sort, unsupported};

use crate::{kernel::Registration, optimizer::Optimizer, plugin::Plugin, profiler::Profiler};

/// A kernel, and the file that registered it.
pub type Found = (&'static Registration, &'static str);

fn op((kernel, _): &Found) -> &'static str {
    &kernel.definition.op
}

pub struct Offer {
    plugins: Vec<&'static Plugin>,
    /// In order of op.
    kernels: Vec<Found>,
    pub optimizer: Option<&'static Optimizer>,
    pub profilers: Vec<&'static Profiler>,
}

impl Offer {
    pub fn new(plugins: &[&'static Plugin], device_type: &str) -> Self {
        let (kernels, profilers) = Default::default();
        let mut offer = Self { plugins: plugins.into(), kernels, optimizer: None, profilers };
        for plugin in plugins {
            for kernel in &plugin.registered.kernels {
                if kernel.definition.device_type == device_type {
                    offer.kernels.push((kernel, plugin.file));
                }
            }
            let optimizer = plugin.optimizer.as_ref().filter(|it| it.device_type == device_type);
            offer.optimizer = offer.optimizer.or(optimizer);
            // TensorFlow takes a profiler's type as a mere name, so it need not be the platform's.
            offer.profilers.extend(plugin.profiler.as_ref().filter(|profiler| {
                let own = plugin.driver.as_ref().map(|driver| &driver.device_type);
                own.unwrap_or(&profiler.device_type) == device_type
            }));
        }
        sort::by(&mut offer.kernels, |a, b| op(a).cmp(op(b)));
        offer
    }

    pub fn is_empty(&self) -> bool {
        self.kernels.is_empty() && self.optimizer.is_none() && self.profilers.is_empty()
    }

    pub fn ops(&self) -> impl Iterator<Item = &'static str> {
        self.kernels.chunk_by(|a, b| op(a) == op(b)).map(|all| op(&all[0]))
    }

    pub fn kernels(&self, name: &str) -> &[Found] {
        let rest = &self.kernels[self.kernels.partition_point(|found| op(found) < name)..];
        &rest[..rest.partition_point(|found| op(found) == name)]
    }

    pub fn kernel_count(&self) -> usize {
        self.kernels.len()
    }

    /// The definition of one of TensorFlow's ops, or of a plugin's.
    pub fn definition(&self, name: &str) -> Option<OpDef> {
        let own = self.plugins.iter().find_map(|plugin| plugin.registered.op(name));
        own.cloned().or_else(|| tensorflow::definition(name))
    }

    /// The kernels of the highest priority whose constraints the op meets, or why there is none.
    pub fn best(&self, op: &Operation) -> Result<Best> {
        let (name, all) = (op.name(), self.kernels(op.name()));
        if all.is_empty() {
            return Err(unsupported!("the plugin has no kernel for {name}"));
        }
        check_operands(op)?;
        let fitting = || all.iter().copied().filter(|(kernel, _)| kernel.fits(op));
        let priority = |(kernel, _): &Found| kernel.definition.priority;
        let highest = fitting().map(|found| priority(&found)).max();
        let mut best = fitting().filter(|found| Some(priority(found)) == highest);
        let first = best.next();
        let first =
            first.ok_or_else(|| unsupported!("the plugin has no {name} kernel for these types"))?;
        Ok(Best { first, rival: best.next() })
    }
}

pub struct Best {
    first: Found,
    rival: Option<Found>,
}

impl Best {
    /// A tie is the plugin's mistake, and no reason to run elsewhere.
    pub fn only(self) -> Result<Found> {
        let (kernel, file) = self.first;
        let (op, priority) = (&kernel.definition.op, kernel.definition.priority);
        let also = self.rival.map(|(_, other)| other);
        ensure!(
            also.is_none(),
            "{file}: its {op} kernel ties at priority {priority} with one of {}",
            also.unwrap_or_default()
        );
        Ok(self.first)
    }
}

/// Refuses operands whose insides only the runtime knows.
fn check_operands(op: &Operation) -> Result<()> {
    for argument in op.definition().input_arg.iter().chain(&op.definition().output_arg) {
        if argument.is_ref {
            return Err(unsupported!("a plugin cannot be given references to variables"));
        }
        for number in op.argument_types(argument)? {
            let element = number.element()?;
            if element != ElementType::String && element.bits() < 8
                || matches!(element, ElementType::Resource | ElementType::Variant)
            {
                return Err(unsupported!("a plugin cannot be given tensors of type {element}"));
            }
        }
    }
    let is_function = |value: &Attribute| matches!(value, Attribute::Function(_));
    let calls = op.attributes().values().any(|value| match value {
        Attribute::List(items) => items.iter().any(is_function),
        value => is_function(value),
    });
    if calls { Err(unsupported!("a plugin cannot call subgraphs")) } else { Ok(()) }
}
