//! How a model's subgraphs call each other, and what follows from that for a partition.

use std::collections::BTreeSet;

use flexlite::{ElementType, Result};

use crate::flow::Flow;
use crate::host::{Context, Editor, Node, Op, Slot};

pub struct Calls(Vec<Subgraph>);

struct Subgraph {
    context: Context,
    flow: Flow,
    callers: Vec<Call>,
    string_inputs: Vec<Slot>,
}

struct Call {
    subgraph: usize,
    node: usize,
    takes_over: bool,
}

/// The tensors that matter to a partition, besides its operands.
pub struct Surroundings {
    /// The handles that may be read after it, in its subgraph or in one that waits for that.
    pub live: Vec<Slot>,
    /// The strings that the user has set as inputs. Those of a called subgraph do not count, since
    /// the model can pass anything there.
    pub given: Vec<Slot>,
}

impl Calls {
    /// From every subgraph of the model, with its nodes.
    pub fn new(model: &[(Editor, Vec<Node>)]) -> Result<Self> {
        let describe = |(editor, nodes): &(Editor, Vec<Node>)| {
            let written = BTreeSet::from_iter(nodes.iter().flat_map(Node::writes));
            let strings = editor.context.slots().filter(|slot| slot.has(ElementType::String));
            let inputs = strings.filter(|slot| slot.is_dynamic() && !written.contains(slot));
            let (context, flow) = (editor.context, Flow::new(editor)?);
            Ok(Subgraph { context, flow, callers: Vec::new(), string_inputs: inputs.collect() })
        };
        let mut subgraphs = model.iter().map(describe).collect::<Result<Vec<_>>>()?;
        for (subgraph, (_, nodes)) in model.iter().enumerate() {
            for node in nodes {
                let Op::Calls(callees) = &node.op else { continue };
                for callee in callees {
                    let call = Call { subgraph, node: node.index, takes_over: callee.takes_over };
                    if let Some(callee) = subgraphs.get_mut(callee.subgraph) {
                        callee.callers.push(call);
                    }
                }
            }
        }
        Ok(Self(subgraphs))
    }

    pub fn index_of(&self, context: Context) -> Option<usize> {
        self.0.iter().position(|subgraph| subgraph.context == context)
    }

    /// Takes note of a subgraph's new nodes.
    pub fn retrace(&mut self, subgraph: usize, editor: &Editor) -> Result<()> {
        Flow::new(editor).map(|flow| self.0[subgraph].flow = flow)
    }

    pub fn around(&self, subgraph: usize, node: usize) -> Surroundings {
        let (mut live, mut given) = (self.0[subgraph].flow.live_across(node), Vec::new());
        let (mut pending, mut seen) = (vec![subgraph], BTreeSet::from([subgraph]));
        let mut is_exact = true;
        while let Some(Subgraph { callers, string_inputs, .. }) =
            pending.pop().map(|it| &self.0[it])
        {
            if callers.is_empty() {
                given.extend(string_inputs);
            }
            for call in callers {
                is_exact &= call.takes_over;
                live.extend(self.0[call.subgraph].flow.live_across(call.node));
                pending.extend(seen.insert(call.subgraph).then_some(call.subgraph));
            }
        }
        if !is_exact {
            live = self.0.iter().flat_map(|subgraph| &subgraph.flow.handles).copied().collect();
        }
        live.sort();
        live.dedup();
        Surroundings { live, given }
    }
}
