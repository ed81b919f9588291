//! Builtin ops spelled as TensorFlow's give the same results.

use std::{mem, sync::Arc};

use flexlite::conformance::Outcome;
use flexlite::delegate::ops;
use flexlite::device::tensorflow::twins::Twins;
use flexlite::device::{CpuPlatform, Device, Executable, Factory, Platform, Reach, Stream};
use flexlite::runtime::{Compiler, Graph, Node};
use flexlite::{Options, Result};

/// The CPU under another name, which takes builtin ops only as their twins.
struct ByTwins(Arc<dyn Device>);

impl Platform for ByTwins {
    fn name(&self) -> &str {
        "TWINS"
    }

    fn device_type(&self) -> &str {
        "TWINS"
    }

    fn device_count(&self) -> Result<usize> {
        Ok(1)
    }

    fn open(&self, _: usize) -> Result<Arc<dyn Device>> {
        Ok(Arc::new(Self(self.0.clone())))
    }
}

impl Device for ByTwins {
    fn reach(&self) -> Reach {
        Reach::Host
    }

    fn ops(&self) -> Vec<&str> {
        Vec::new()
    }

    fn accepts(&self, graph: &Graph, node: &Node) -> Result<()> {
        Twins::of(graph, node).map(drop)
    }

    fn compile(&self, mut graph: Graph, compiler: &Compiler) -> Result<Box<dyn Executable>> {
        for node in mem::take(&mut graph.nodes) {
            Twins::of(&graph, &node)?.append(&mut graph, node, compiler.budget)?;
        }
        self.0.compile(graph, compiler)
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        self.0.create_stream()
    }
}

#[test]
fn twins_conform() -> Result<()> {
    let platform = Arc::new(ByTwins(CpuPlatform(ops::ALL).open(0)?));
    let factory = Factory { platform, priority: Factory::PLUGIN_PRIORITY };
    let report = flexlite::conformance::run(
        &Options::default().threads(1).factory(factory).device("TWINS"),
    )?;
    let taken = report.cases.iter().filter(|case| matches!(case.outcome, Outcome::Passed));
    assert!(report.passed() && taken.count() >= 80, "{report}");
    Ok(())
}
