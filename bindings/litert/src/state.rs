//! What the delegate keeps for one interpreter. All its subgraphs and signatures share it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flexlite::guest::Guest;
use flexlite::runtime::{invalid, unsupported};
use flexlite::{ElementType, Error, ErrorKind, Result};

use crate::calls::{Calls, Surroundings};
use crate::handles::Handles;
use crate::host::{Context, Editor, Node, Op, Slot};
use crate::partition::Partition;
use crate::settings::Settings;

pub struct State {
    settings: Arc<Settings>,
    guest: Guest,
    calls: Calls,
    /// A delegate cannot reach LiteRT's variables. So if a Flex op may use one, it runs all their ops.
    has_variables: bool,
    handles: Handles,
    parts: Vec<Part>,
    /// Positions in `parts`, by subgraph, members and outputs.
    known: BTreeMap<(usize, Vec<usize>, Vec<Slot>), usize>,
    /// Counts invokes, as far as they can be told.
    round: u64,
}

struct Part {
    /// A fault is reported when LiteRT prepares the node, so that other signatures still work.
    partition: Result<Partition>,
    subgraph: usize,
    node: usize,
    /// Worked out at the first run, when every subgraph has its partitions.
    around: Option<Surroundings>,
    last_round: Option<u64>,
}

impl State {
    /// Looks over the whole model that this subgraph is part of.
    pub fn new(context: Context, settings: &Arc<Settings>) -> Result<Self> {
        let guest = Guest::new(&settings.options(context.threads()))?;
        let editors = (0..).map_while(|index| Editor::open(context, index));
        let model = editors.map(|editor| editor.nodes().map(|nodes| (editor, nodes)));
        let model = model.collect::<Result<Vec<_>>>()?;
        let nodes = || model.iter().flat_map(|(_, nodes)| nodes);
        check_ops(&guest, nodes())?;
        let has_variables = nodes().any(|node| match node.op {
            Op::Flex { .. } => {
                node.reads().chain(node.writes()).any(|slot| slot.has(ElementType::Resource))
            }
            Op::AssignVariable => node.reads().skip(1).any(Slot::is_handle),
            _ => false,
        });
        let (settings, calls) = (settings.clone(), Calls::new(&model)?);
        let (handles, parts, known) = Default::default();
        Ok(Self { settings, guest, calls, has_variables, handles, parts, known, round: 0 })
    }

    /// Opens the subgraph that a delegate with these settings is applied to, and gives its index.
    pub fn edit(&self, context: Context, settings: &Arc<Settings>) -> Result<(usize, Editor)> {
        if !Arc::ptr_eq(settings, &self.settings) {
            let cause = "the interpreter has this delegate already, perhaps by LD_PRELOAD, so \
                         these options would be ignored";
            return Err(Error::new(ErrorKind::Usage, cause));
        }
        let index = self.calls.index_of(context);
        let opened = index.and_then(|index| Some((index, Editor::open(context, index)?)));
        opened.ok_or_else(|| invalid!("a subgraph was added after the delegate"))
    }

    pub fn claims(&self, node: &Node) -> bool {
        match node.op {
            Op::Flex { .. } => true,
            Op::VarHandle(_) | Op::ReadVariable | Op::AssignVariable => self.has_variables,
            Op::Calls(_) | Op::Other => false,
        }
    }

    /// Compiles the partition that `node` stands for, unless it has had it before. Gives its number.
    pub fn adopt(&mut self, subgraph: usize, node: &Node, members: &[Node]) -> usize {
        let key = (subgraph, members.iter().map(|it| it.index).collect(), node.writes().collect());
        let number = *self.known.entry(key).or_insert_with(|| {
            let partition = Partition::new(&self.guest, subgraph, node, members);
            self.parts.push(Part { partition, subgraph, node: 0, around: None, last_round: None });
            self.parts.len() - 1
        });
        self.parts[number].node = node.index;
        number
    }

    /// Takes note of a subgraph's new nodes.
    pub fn retrace(&mut self, subgraph: usize, editor: &Editor) -> Result<()> {
        self.parts.iter_mut().for_each(|part| part.around = None);
        self.calls.retrace(subgraph, editor)
    }

    pub fn prepare(&mut self, number: usize) -> Result<()> {
        let partition = self.parts[number].partition.as_mut().map_err(|error| error.clone())?;
        partition.prepare(&mut self.guest)
    }

    pub fn invoke(&mut self, number: usize) -> Result<()> {
        let Self { guest, calls, handles, parts, round, .. } = self;
        let Part { partition, subgraph, node, around, last_round } = &mut parts[number];
        let partition = partition.as_mut().map_err(|error| error.clone())?;
        let around = around.get_or_insert_with(|| calls.around(*subgraph, *node));
        // LiteRT does not tell when an invoke ends, and with it the life of arrays and stacks. But
        // they are out of reach whenever no handle is in use.
        let result = partition.invoke(guest, handles, around, |guest| {
            if *last_round == Some(*round) {
                guest.finish_invoke();
                *round += 1;
            }
        });
        *last_round = Some(*round);
        result
    }
}

/// Names every missing op at once, so that nobody finds them one by one.
fn check_ops<'a>(guest: &Guest, nodes: impl Iterator<Item = &'a Node>) -> Result<()> {
    let mut missing = BTreeSet::new();
    for node in nodes {
        if let Op::Flex { name, .. } = &node.op
            && !guest.has_op(name)?
        {
            missing.insert(&**name);
        }
    }
    match Vec::from_iter(missing).join(", ") {
        names if names.is_empty() => Ok(()),
        names => Err(unsupported!("the model needs ops that are not available: {names}")),
    }
}
