//! `flexlite conform`.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::engine::Engine;
use super::report::{Report, print_json};
use crate::conformance::{self, Check, Outcome};

pub fn main(engine: &Engine, json: bool) -> Result<()> {
    let found = conformance::run(&engine.options()?)?;
    if json {
        print_json(&json!({
            "device": found.device, "name": found.description.name,
            "is_software": found.description.is_software, "passed": found.passed(),
            "basics": describe(&found.basics), "cases": describe(&found.cases),
            "untested": found.untested,
        }))?;
    } else {
        let mut report = Report::default();
        found.to_string().lines().for_each(|line| report.line(line));
        report.print()?;
    }
    ensure!(found.passed(), "{} checks failed", found.failures().count());
    Ok(())
}

fn describe(checks: &[Check]) -> Vec<Value> {
    let describe = |Check { name, outcome }: &Check| {
        let (outcome, cause) = match outcome {
            Outcome::Passed => ("passed", ""),
            Outcome::Skipped(reason) => ("skipped", *reason),
            Outcome::Failed(cause) => ("failed", &**cause),
        };
        json!({ "name": name, "outcome": outcome, "cause": cause })
    };
    checks.iter().map(describe).collect()
}
