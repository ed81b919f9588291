//! One way to run the model, and what was found.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use crate::difference::Difference;
use crate::outline::Outline;
use crate::trial::Trial;
use crate::{remove, string};

/// Ends the name of a device that is only imitated.
pub const SOFTWARE: &str = " (software)";

pub struct Configuration {
    pub name: String,
    pub trial: Trial,
    pub outcome: Result<Figures, String>,
}

/// Where an op runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Runtime,
    DelegateCpu,
    Device,
    /// Nowhere: loading has computed it, or found that it does nothing.
    Folded,
}

pub struct Figures {
    /// Those of `bench`, and more of their kind.
    values: Value,
    /// From the first configuration that ran.
    pub differences: Vec<Difference>,
    /// For each op of each subgraph, where it runs, and its entry in `leftovers`.
    pub places: Vec<Vec<(Place, Option<usize>)>>,
    pub leftovers: Vec<Leftover>,
}

/// Ops of one name that were offered, and were not taken for one reason.
#[derive(PartialEq, Eq)]
pub struct Leftover {
    pub op: String,
    pub reason: String,
    pub count: usize,
}

impl Place {
    pub const ALL: [Self; 4] = [Self::Runtime, Self::DelegateCpu, Self::Device, Self::Folded];

    pub fn key(self) -> &'static str {
        ["runtime", "delegate_cpu", "device", "folded"][self as usize]
    }

    pub fn phrase(self) -> &'static str {
        ["in the runtime", "on the delegate's CPU", "on the device", "folded away"][self as usize]
    }
}

impl Configuration {
    pub fn new(name: &str, trial: Trial, outcome: Result<Figures>) -> Self {
        let outcome = outcome.map_err(|error| format!("{error:#}"));
        let mut configuration = Self { name: name.into(), trial, outcome };
        if let Ok(figures) = &mut configuration.outcome {
            if figures.is_software() {
                configuration.name += SOFTWARE;
            }
            if matches!(configuration.trial, Trial::Runtime) {
                // With the CPU alone, Flex ops join the runtime's own plan.
                figures.values["partitions"] = 0.into();
                // Nothing was offered, so nothing needs an excuse.
                figures.leftovers.clear();
                figures.places.iter_mut().flatten().for_each(|(_, leftover)| *leftover = None);
            }
        }
        configuration
    }

    pub fn figures(&self) -> Option<&Figures> {
        self.outcome.as_ref().ok()
    }

    pub fn error(&self) -> Option<&str> {
        self.outcome.as_ref().err().map(String::as_str)
    }

    pub fn is_device(&self) -> bool {
        matches!(self.trial, Trial::Device(_) | Trial::List)
    }

    pub fn json(&self, outline: &Outline) -> Value {
        let mut object = self.figures().map_or(Value::Null, |figures| figures.json(outline));
        object["name"] = self.name.as_str().into();
        object["kind"] =
            if self.is_device() { "device".into() } else { self.trial.to_string().into() };
        object["error"] = self.error().into();
        object
    }
}

impl Figures {
    pub fn new(mut values: Value, differences: Vec<Difference>, outline: &Outline) -> Self {
        let mut places: Vec<_> = outline
            .subgraphs
            .iter()
            .map(|graph| vec![(Place::Folded, None); graph.op_count])
            .collect();
        // A driver may send weights with the first invoke, which `bench` does not count as loading.
        let [mut copies, sent] = ["copies", "sent_by_then"].map(|key| remove(&mut values, key));
        let [sent, each_time] =
            [&sent, &copies["to_device_bytes"]].map(|it| it.as_u64().unwrap_or(0));
        values["to_device_once_bytes"] = sent.saturating_sub(each_time).into();
        for key in ["to_device_bytes", "to_host_bytes"] {
            values[key] = copies[key].take();
        }
        let [placements, fallbacks] =
            ["placements", "fallbacks"].map(|key| remove(&mut values, key));
        for (subgraph, node, device) in remarks(&placements, outline) {
            let is_cpu = device.contains("/device:CPU:");
            places[subgraph][node].0 = if is_cpu { Place::DelegateCpu } else { Place::Device };
        }
        let (mut leftovers, mut positions) = (Vec::new(), BTreeMap::new());
        for (subgraph, node, reason) in remarks(&fallbacks, outline) {
            let (place, leftover @ None) = &mut places[subgraph][node] else { continue };
            let op = &*outline.subgraphs[subgraph].vertices[node].name;
            let reason = match place {
                Place::Device => format!("in part, since {reason}"),
                _ => reason.into(),
            };
            if *place == Place::Folded {
                *place = Place::Runtime;
            }
            let position = *positions.entry(format!("{op}\0{reason}")).or_insert_with(|| {
                leftovers.push(Leftover { op: op.into(), reason, count: 0 });
                leftovers.len() - 1
            });
            leftovers[position].count += 1;
            *leftover = Some(position);
        }
        Self { values, differences, places, leftovers }
    }

    /// NaN if it is not known.
    pub fn number(&self, key: &str) -> f64 {
        self.values[key].as_f64().unwrap_or(f64::NAN)
    }

    pub fn kernels(&self) -> &str {
        string(&self.values["kernels"])
    }

    pub fn hardware(&self) -> &str {
        string(&self.values["device"]["hardware"])
    }

    pub fn is_software(&self) -> bool {
        self.values["device"]["is_software"].as_bool() == Some(true)
    }

    pub fn device_bytes(&self) -> Option<u64> {
        self.values["device"]["peak_bytes"].as_u64()
    }

    pub fn count(&self, place: Place) -> usize {
        self.places.iter().flatten().filter(|op| op.0 == place).count()
    }

    pub fn largest_difference(&self) -> f64 {
        self.differences.iter().map(|it| it.largest).fold(0.0, f64::max)
    }

    /// How many times as fast as the other it is, unless their times are too close to tell.
    pub fn speed_against(&self, other: &Self) -> Option<f64> {
        /// Two processes that do the same differ by about this much, however steady each is.
        const NOISE: f64 = 1.05;
        let is_ahead = |a: &Self, b: &Self| {
            a.number("p90_us") < b.number("p10_us")
                && a.number("median_us") * NOISE < b.number("median_us")
        };
        (is_ahead(self, other) || is_ahead(other, self))
            .then(|| other.number("median_us") / self.number("median_us"))
    }

    fn json(&self, outline: &Outline) -> Value {
        let mut object = self.values.clone();
        for place in Place::ALL {
            object["op_counts"][place.key()] = self.count(place).into();
        }
        let describe = |(subgraph, node, op): (usize, usize, &str)| {
            let (place, leftover) = self.places[subgraph][node];
            let reason = leftover.map(|position| &*self.leftovers[position].reason);
            json!({ "subgraph": subgraph, "node": node, "op": op, "place": place.key(), "reason": reason })
        };
        object["ops"] = outline.ops().into_iter().map(describe).collect();
        object["largest_difference"] = self.largest_difference().into();
        object["differences"] = self.differences.iter().map(Difference::json).collect();
        object
    }
}

/// A child's list of subgraph, node and text.
fn remarks<'a>(list: &'a Value, outline: &Outline) -> Vec<(usize, usize, &'a str)> {
    let remark = |entry: &'a Value| {
        let (subgraph, node) = (entry[0].as_u64()? as usize, entry[1].as_u64()? as usize);
        (node < outline.subgraphs.get(subgraph)?.op_count)
            .then(|| (subgraph, node, string(&entry[2])))
    };
    list.as_array().into_iter().flatten().filter_map(remark).collect()
}
