//! Orders nodes so that a graph runs in as few stages and partitions as it can.

use alloc::{vec, vec::Vec};
use core::mem;

use crate::graph::{Graph, Node};
use crate::{ElementType, Form, Mobility, delegate::Delegate};

/// Gathers planned nodes, and the others, into alternating phases. Each node joins the first phase
/// of its kind that it can. The model's order stays unless that saves a phase.
pub fn group(graph: &mut Graph, delegate: Option<&dyn Delegate>) {
    let runs = graph.nodes.chunk_by(|a, b| is_planned(a) == is_planned(b)).count();
    if runs <= 2 {
        return;
    }
    let orders = [false, true].map(|planned_first| phases(graph, delegate, planned_first));
    let count = |phases: &Vec<usize>| {
        phases.iter().max().unwrap_or(&0) + 1 - phases.iter().min().unwrap_or(&0)
    };
    if let Some(best) = orders.into_iter().min_by_key(count).filter(|best| count(best) < runs) {
        let mut nodes: Vec<_> = best.into_iter().zip(mem::take(&mut graph.nodes)).collect();
        crate::sort::by_key(&mut nodes, |(phase, _)| *phase);
        graph.nodes.extend(nodes.into_iter().map(|(_, node)| node));
    }
}

/// How far a node may be moved.
fn mobility(graph: &Graph, node: &Node, delegate: Option<&dyn Delegate>) -> Mobility {
    match &node.form {
        _ if node.reads().any(|id| graph[id].state.is_some()) => Mobility::Fixed,
        Form::Planned(_) => Mobility::Free,
        Form::Dynamic(op) => op.mobility(),
        Form::Delegated(_) => delegate.map_or(Mobility::Fixed, |it| it.mobility(graph, node)),
    }
}

fn is_planned(node: &Node) -> bool {
    matches!(node.form, Form::Planned(_))
}

fn phases(graph: &Graph, delegate: Option<&dyn Delegate>, planned_first: bool) -> Vec<usize> {
    let mut ready = vec![0; graph.tensors.len()];
    let (mut last_fixed, mut last_in_order, mut latest) = (0, 0, 0);
    let place = |node: &Node| {
        let mobility = mobility(graph, node, delegate);
        let floor = match mobility {
            Mobility::Fixed => latest,
            Mobility::InOrder => last_in_order.max(last_fixed),
            Mobility::Free => last_fixed,
        };
        let earliest = node.reads().map(|id| ready[id.0]).fold(floor, usize::max);
        let is_planned_phase = (earliest % 2 == 0) == planned_first;
        let phase = earliest + usize::from(is_planned_phase != is_planned(node));
        match mobility {
            Mobility::Fixed => last_fixed = phase,
            Mobility::InOrder => last_in_order = phase,
            Mobility::Free => {}
        }
        latest = latest.max(phase);
        // Readers of a list keep their order, so that the one that updates it still owns it.
        let lists = node.reads().filter(|&id| graph[id].element == ElementType::Variant);
        lists.chain(node.outputs.iter().copied()).for_each(|id| ready[id.0] = phase);
        phase
    };
    graph.nodes.iter().map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::{Origin, TensorId};
    use crate::{DynamicCall, DynamicOp, Result, ops::identity::Identity};

    struct Moves(Mobility);

    impl DynamicOp for Moves {
        fn run(&self, _: &mut DynamicCall) -> Result<()> {
            Ok(())
        }

        fn mobility(&self) -> Mobility {
            self.0
        }
    }

    /// Node `n` writes tensor `n + 1`, and tensor 0 is the input. One with no mobility is planned.
    fn order(input: ElementType, nodes: &[(Option<Mobility>, &[usize])]) -> Vec<usize> {
        let mut graph = Graph::default();
        graph.add_tensor(input);
        for (node, (mobility, reads)) in nodes.iter().enumerate() {
            let outputs = vec![graph.add_tensor(ElementType::F32)];
            graph.nodes.push(Node {
                form: mobility.map_or(Identity.into(), |it| Form::dynamic(Moves(it))),
                inputs: reads.iter().map(|&id| Some(TensorId(id))).collect(),
                outputs,
                origin: Origin { subgraph: 0, node, op: "".into() },
            });
        }
        group(&mut graph, None);
        graph.nodes.iter().map(|node| node.origin.node).collect()
    }

    #[test]
    fn planned_nodes_pass_all_but_fixed_ones() {
        for (mobility, expected) in [(Mobility::InOrder, [0, 2, 1]), (Mobility::Fixed, [0, 1, 2])] {
            let nodes = [(None, &[0][..]), (Some(mobility), &[1]), (None, &[1])];
            assert_eq!(order(ElementType::F32, &nodes), expected);
        }
    }

    #[test]
    fn users_of_state_and_readers_of_a_list_keep_their_order() {
        let rows = [
            (ElementType::F32, Mobility::Free, [0, 3, 1, 4, 2]),
            (ElementType::F32, Mobility::InOrder, [0, 1, 2, 3, 4]),
            (ElementType::Variant, Mobility::Free, [0, 1, 2, 3, 4]),
        ];
        for (input, mobility, expected) in rows {
            let it = Some(mobility);
            let nodes = [(it, &[0][..]), (None, &[1]), (it, &[0, 2]), (it, &[0]), (None, &[4])];
            assert_eq!(order(input, &nodes), expected);
        }
    }
}
