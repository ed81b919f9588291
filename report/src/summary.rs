//! What a comparison says, in the words that the terminal and the page share.

use serde_json::{Value, json};

use crate::configuration::{Configuration, Figures, Place, SOFTWARE};
use crate::difference::{Difference, brief};
use crate::outline::Outline;
use crate::text::{self, counted};

pub struct Comparison {
    pub model: String,
    pub outline: Outline,
    pub configurations: Vec<Configuration>,
    /// The types of device that have a driver here, but no hardware.
    pub absent: Vec<String>,
}

/// A configuration that ran.
pub type Ran<'a> = (&'a Configuration, &'a Figures);

/// What each configuration has to show for itself: a label, and a value unless it does not apply.
pub type Facts = Vec<(String, Option<String>)>;

impl Comparison {
    pub fn ran(&self) -> Vec<Ran<'_>> {
        self.configurations.iter().filter_map(|it| Some((it, it.figures()?))).collect()
    }

    /// What the others are measured against: the first that ran.
    pub fn baseline(&self) -> Option<Ran<'_>> {
        self.ran().first().copied()
    }

    pub fn setting(&self) -> String {
        let Some((_, figures)) = self.baseline() else { return String::new() };
        let threads = counted(figures.number("threads") as usize, "thread");
        format!(
            "{}, {threads}, {} kernels",
            counted(self.outline.ops().len(), "op"),
            figures.kernels()
        )
    }

    /// Whether a device pays.
    pub fn verdict(&self) -> String {
        let Some((baseline, usual)) = self.baseline() else { return String::new() };
        if baseline.is_device() {
            return format!("The model runs on {}, and not on the CPU alone.", baseline.name);
        }
        let mut working = self.ran();
        working.retain(|(_, figures)| figures.count(Place::Device) > 0);
        let median = |(_, figures): &Ran| figures.number("median_us");
        let is_any_working = !working.is_empty();
        let real = working.into_iter().filter(|(_, figures)| !figures.is_software());
        let Some((best, figures)) = real.min_by(|a, b| median(a).total_cmp(&median(b))) else {
            return match self.configurations.iter().any(Configuration::is_device) {
                true if is_any_working => {
                    "Only software stood in for a device, which cannot show whether one pays."
                }
                true => "No device ran any of this model.",
                false => "There is no device here to compare the CPU with.",
            }
            .into();
        };
        let (name, speed) = (&best.name, speed(figures, usual));
        match figures.speed_against(usual) {
            Some(1.0..) if figures.differences.iter().any(Difference::is_large) => {
                format!("{name} is {speed} than the CPU, but gives other results.")
            }
            Some(1.0..) => format!("{name} pays: it is {speed} than the CPU."),
            Some(_) => format!("No device pays: the best, {name}, is {speed} than the CPU."),
            None => format!("No device pays: the best, {name}, is about as fast as the CPU."),
        }
    }

    /// What a reader must know besides the figures, and whether it is a fault.
    pub fn notes(&self) -> Vec<(String, bool)> {
        let (mut notes, flex) = (Vec::new(), self.outline.flex_ops());
        if !flex.is_empty() {
            const NAMED: usize = 6;
            let mut names = flex[..flex.len().min(NAMED)].join(", ");
            if flex.len() > NAMED {
                names += &format!(" and {} more", flex.len() - NAMED);
            }
            notes.push((
                format!("The model cannot run without the Flex delegate: it has {names}."),
                false,
            ));
        }
        for Configuration { name, outcome, .. } in &self.configurations {
            let note = match outcome {
                Err(error) => {
                    let subjects = [&self.model, name].map(|subject| format!("{subject}: "));
                    let cause =
                        subjects.iter().fold(&**error, |rest, it| rest.trim_start_matches(it));
                    format!("{name} failed: {cause}")
                }
                Ok(figures) if figures.is_software() => {
                    let (name, hardware) = (name.trim_end_matches(SOFTWARE), figures.hardware());
                    let colon = if hardware.is_empty() { "" } else { ": " };
                    format!(
                        "{name} is software{colon}{hardware}. Its times say nothing of real hardware."
                    )
                }
                Ok(figures) if figures.hardware().is_empty() => continue,
                Ok(figures) => format!("{name} is {}.", figures.hardware()),
            };
            notes.push((note, outcome.is_err()));
        }
        for (Configuration { name, .. }, figures) in self.ran() {
            let large = figures.differences.iter().find(|it| it.is_large());
            notes.extend(large.map(|it| (format!("{name} gives other results. {it}."), true)));
        }
        notes.extend(self.absent.iter().map(|kind| (format!("No {kind} was found."), false)));
        notes
    }

    pub fn facts(&self, (configuration, figures): Ran) -> Facts {
        let number = |key| figures.number(key);
        let copied = |key| configuration.is_device().then(|| size(number(key)));
        let usual = self.baseline().map(|(_, it)| it).filter(|it| !std::ptr::eq(*it, figures));
        let difference = match figures.largest_difference() {
            0.0 => "none".into(),
            f64::INFINITY => "DIFFERENT".into(),
            largest => brief(largest),
        };
        let mut facts = Facts::new();
        let mut add = |label: &str, value| facts.push((label.into(), value));
        add("invoke, median", Some(time(number("median_us"))));
        add(
            "10% to 90%",
            Some(format!("{} to {}", time(number("p10_us")), time(number("p90_us")))),
        );
        add("timed runs", Some(brief(number("runs"))));
        add("speed", Some(usual.map_or("baseline".into(), |usual| speed(figures, usual))));
        add("load", Some(time(number("init_us"))));
        add("first invoke", Some(time(number("first_invoke_us"))));
        add("peak memory", Some(size(number("peak_rss_bytes"))));
        add("device memory", figures.device_bytes().map(text::bytes));
        for place in Place::ALL {
            let count = figures.count(place);
            let matters = count > 0 || place == Place::Device && configuration.is_device();
            add(&format!("ops {}", place.phrase()), matters.then(|| count.to_string()));
        }
        add("partitions", Some(number("partitions")).filter(|&count| count > 0.0).map(brief));
        add("sent once", copied("to_device_once_bytes"));
        add("sent each invoke", copied("to_device_bytes"));
        add("fetched each invoke", copied("to_host_bytes"));
        add("largest difference", usual.map(|_| difference));
        facts
    }

    pub fn json(&self) -> Value {
        let baseline = self.baseline();
        let describe = |configuration: &Configuration| {
            let mut object = configuration.json(&self.outline);
            if let Some((figures, (_, usual))) = configuration.figures().zip(baseline) {
                object["speedup"] =
                    (usual.number("median_us") / figures.number("median_us")).into();
                object["speedup_is_clear"] = figures.speed_against(usual).is_some().into();
            }
            object
        };
        json!({
            "model": self.model,
            "baseline": baseline.map(|(configuration, _)| &*configuration.name),
            "needs_delegate_for": self.outline.flex_ops(),
            "absent_devices": self.absent,
            "verdict": self.verdict(),
            "configurations": Value::from_iter(self.configurations.iter().map(describe)),
        })
    }
}

impl Configuration {
    pub fn leftovers_heading(&self) -> String {
        let place = if self.is_device() { "on the CPU" } else { "in the runtime" };
        format!("{}: why ops stayed {place}", self.name)
    }
}

pub fn speed(figures: &Figures, usual: &Figures) -> String {
    match figures.speed_against(usual) {
        Some(ratio @ 1.0..) => format!("{}x faster", three_figures(ratio)),
        Some(ratio) => format!("{}x slower", three_figures(ratio.recip())),
        None => "about the same".into(),
    }
}

pub fn time(microseconds: f64) -> String {
    match microseconds {
        ..999.5 => three_figures(microseconds) + " us",
        ..999.5e3 => three_figures(microseconds / 1e3) + " ms",
        _ => three_figures(microseconds / 1e6) + " s",
    }
}

pub fn size(bytes: f64) -> String {
    if bytes.is_nan() { "unknown".into() } else { text::bytes(bytes as u64) }
}

fn three_figures(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 99.95) + usize::from(value < 9.995))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outline::{Subgraph, Vertex};
    use crate::trial::Trial;

    /// The verdict on one op that takes the CPU 90 to 110 us, with devices of these medians.
    fn verdict(devices: &[(f64, bool, bool)]) -> String {
        let op = Vertex { name: "ADD".into(), detail: String::new(), sources: Vec::new() };
        let subgraph = Subgraph { name: String::new(), vertices: vec![op], op_count: 1 };
        let outline = Outline { subgraphs: vec![subgraph] };
        let timed = |name: &str, trial, (median, is_software, takes_op): (f64, bool, bool)| {
            let values = json!({
                "p10_us": 0.9 * median, "median_us": median, "p90_us": 1.1 * median,
                "device": { "is_software": is_software },
                "placements": Vec::from_iter(takes_op.then_some((0, 0, name))),
            });
            Configuration::new(name, trial, Ok(Figures::new(values, Vec::new(), &outline)))
        };
        let mut configurations = vec![timed("plain CPU", Trial::Runtime, (100.0, false, false))];
        configurations.extend(
            devices
                .iter()
                .zip(["A", "B"])
                .map(|(&device, name)| timed(name, Trial::Device(name.into()), device)),
        );
        Comparison { model: String::new(), outline, configurations, absent: Vec::new() }.verdict()
    }

    #[test]
    fn only_real_hardware_that_is_clearly_faster_pays() {
        let (real, software, idle) =
            (|us| (us, false, true), |us| (us, true, true), |us| (us, false, false));
        let rows: [(&[_], _); 6] = [
            (&[], "There is no device here to compare the CPU with."),
            (&[real(50.0), real(25.0)], "B pays: it is 4.00x faster than the CPU."),
            (&[real(90.0)], "No device pays: the best, A, is about as fast as the CPU."),
            (
                &[software(10.0), real(1200.0)],
                "No device pays: the best, B, is 12.0x slower than the CPU.",
            ),
            (
                &[software(10.0)],
                "Only software stood in for a device, which cannot show whether one pays.",
            ),
            (&[idle(10.0)], "No device ran any of this model."),
        ];
        rows.iter().for_each(|(devices, expected)| assert_eq!(&verdict(devices), expected));
    }
}
