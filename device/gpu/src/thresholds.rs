//! Finds the element-wise nodes that must stay on the CPU for the sake of a last bit.
//!
//! A GPU's exponential is not the reference's, and where it feeds a rounding or a comparison, one
//! bit changes the answer. The whole path stays: the CPU is only as exact as the readers it sees need.

use std::collections::BTreeSet;

use flexlite_device::KernelRegistry;
use flexlite_runtime::ElementType::F32;
use flexlite_runtime::ops::elementwise::{Binary, Unary, is_elementwise, is_threshold};
use flexlite_runtime::ops::identity::Identity;
use flexlite_runtime::{Form, Graph, Node, TensorId};

use crate::{steps, support};

/// How many nodes before and after one are searched.
const REACH: usize = 256;

/// What a node does to the last bits of floats.
#[derive(Clone, Copy, Default)]
struct Nature {
    /// Its results have them as its inputs do.
    passes: bool,
    approximates: bool,
    is_threshold: bool,
}

/// Whether the node is on a path from an approximate function to a threshold, ends included.
pub fn is_on_delicate_path(graph: &Graph, node: &Node, kernels: KernelRegistry) -> bool {
    let Some(position) = graph.nodes.iter().position(|other| std::ptr::eq(other, node)) else {
        return false;
    };
    let search = Search { graph, kernels };
    let earlier = graph.nodes[..=position].iter().rev();
    let outputs = |node: &Node| node.outputs.clone();
    let inputs = |node: &Node| node.reads().collect();
    search.finds(earlier, [outputs, inputs], |nature| nature.approximates)
        && search.finds(graph.nodes[position..].iter(), [inputs, outputs], |it| it.is_threshold)
}

struct Search<'a> {
    graph: &'a Graph,
    kernels: KernelRegistry,
}

impl Search<'_> {
    /// Follows floats from the first node on, into each node by `near` and out of it by `far`.
    fn finds<'n>(
        &self,
        nodes: impl Iterator<Item = &'n Node>,
        [near, far]: [fn(&Node) -> Vec<TensorId>; 2],
        is_wanted: fn(Nature) -> bool,
    ) -> bool {
        let mut open = BTreeSet::new();
        for (distance, node) in nodes.take(REACH).enumerate() {
            if distance == 0 || near(node).iter().any(|id| open.contains(id)) {
                let nature = self.nature(node);
                if is_wanted(nature) {
                    return true;
                }
                let floats = far(node).into_iter().filter(|&id| self.graph[id].element == F32);
                open.extend(floats.filter(|_| nature.passes));
            }
            if open.is_empty() {
                break;
            }
        }
        false
    }

    fn nature(&self, node: &Node) -> Nature {
        let Form::Delegated(_) = node.form else { return of_form(self.graph, node) };
        let Ok(forms) = support::lowered(self.graph, node, self.kernels) else {
            return Nature::default();
        };
        // What it makes of constants, as a batch normalisation does, is worked out on the CPU.
        let is_live = |part: &&Node| part.reads().any(|id| forms[id].constant.is_none());
        let parts =
            Vec::from_iter(forms.nodes.iter().filter(is_live).map(|it| of_form(&forms, it)));
        let passes = parts.iter().all(|part| part.passes);
        Nature {
            passes,
            approximates: passes && parts.iter().any(|part| part.approximates),
            is_threshold: parts.iter().any(|part| part.is_threshold),
        }
    }
}

fn of_form(graph: &Graph, node: &Node) -> Nature {
    let form = &node.form;
    let of_one = form.downcast::<Unary>().and_then(|it| it.function.kernel(F32));
    let of_two = form.downcast::<Binary>().and_then(|it| it.function.kernel(F32));
    let takes_floats = node.reads().any(|id| graph[id].element == F32);
    let moves = matches!(form, Form::Planned(op) if op.only_moves_elements());
    let is_identity = form.downcast::<Identity>().is_some();
    Nature {
        passes: moves || is_identity || is_elementwise(form),
        approximates: takes_floats
            && of_one.or(of_two).is_some_and(|(kernel, _)| !steps::is_exact(kernel.path)),
        is_threshold: takes_floats && is_threshold(graph, node),
    }
}

#[cfg(test)]
mod tests {
    use flexlite_runtime::ops::elementwise::functions::{Exp, Floor, Neg, Sin, Square};
    use flexlite_runtime::ops::normalize::UnitRows;
    use flexlite_runtime::{Origin, steps::elementwise::Function};

    use super::*;

    /// For each node of a chain, whether it has to stay on the CPU.
    fn stays(forms: &[Form]) -> Vec<bool> {
        let mut graph = Graph::default();
        let mut last = graph.add_tensor(F32);
        for (node, form) in forms.iter().cloned().enumerate() {
            let (inputs, origin) = (vec![Some(last)], Origin { subgraph: 0, node, op: "".into() });
            last = graph.add_tensor(F32);
            graph.nodes.push(Node { form, inputs, outputs: vec![last], origin });
        }
        let is_delicate = |node| is_on_delicate_path(&graph, node, KernelRegistry(&[]));
        graph.nodes.iter().map(is_delicate).collect()
    }

    #[test]
    fn only_the_path_from_an_approximation_to_a_threshold_stays() {
        let of = |function: &'static dyn Function<1>| Form::from(Unary::new(function));
        let chain = [of(&Neg), of(&Exp), of(&Square), of(&Floor), of(&Exp)];
        assert_eq!(stays(&chain), [false, true, true, true, false]);
        assert_eq!(stays(&[of(&Sin), of(&Floor)]), [true; 2]);
        assert_eq!(stays(&[of(&Square), of(&Floor)]), [false; 2]);
        assert_eq!(stays(&[of(&Exp), UnitRows.into(), of(&Floor)]), [false; 3]);
    }
}
