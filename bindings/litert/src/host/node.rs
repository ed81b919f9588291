//! What the delegate needs to know of a node.

use std::ffi::c_int;
use std::slice;

use flexlite::delegate::PREFIX;
use flexlite::runtime::model::schema::BuiltinOperator as Code;
use flexlite::runtime::resources::Name;

use super::abi::{
    TfLiteNode, TfLiteRegistration, TfLiteStablehloCaseParams, TfLiteStablehloCompositeParams,
    TfLiteVarHandleParams,
};
use super::{Context, Slot, ints, text};

pub struct Node {
    pub index: usize,
    pub op: Op,
    /// `None` is an omitted operand.
    pub inputs: Vec<Option<Slot>>,
    pub outputs: Vec<Option<Slot>>,
    /// Whether LiteRT keeps it in order with the other nodes that may have effects.
    pub has_effects: bool,
}

pub enum Op {
    Flex { name: String, options: Vec<u8> },
    VarHandle(Name),
    ReadVariable,
    AssignVariable,
    Calls(Vec<Callee>),
    Other,
}

/// A subgraph that a node runs.
pub struct Callee {
    pub subgraph: usize,
    /// Whether the node has no more use for its own operands' values once the subgraph runs.
    pub takes_over: bool,
}

impl Node {
    /// # Safety
    /// Both must be those that LiteRT has for a node of this context.
    pub(super) unsafe fn read(
        context: Context,
        index: usize,
        node: &TfLiteNode,
        registration: &TfLiteRegistration,
    ) -> Self {
        let slots = |indices: &[c_int]| {
            indices.iter().map(|&index| Slot::new(context, index.try_into().ok()?)).collect()
        };
        // SAFETY: the caller says so, and all is copied.
        unsafe {
            Self {
                index,
                op: Op::read(node, registration).unwrap_or(Op::Other),
                inputs: slots(ints::items(node.inputs)),
                outputs: slots(ints::items(node.outputs)),
                has_effects: node.might_have_side_effect,
            }
        }
    }

    pub fn reads(&self) -> impl Iterator<Item = Slot> {
        self.inputs.iter().flatten().copied()
    }

    pub fn writes(&self) -> impl Iterator<Item = Slot> {
        self.outputs.iter().flatten().copied()
    }
}

impl Op {
    /// # Safety
    /// As for [`Node::read`].
    unsafe fn read(node: &TfLiteNode, registration: &TfLiteRegistration) -> Option<Self> {
        let calls = |callees: &mut dyn Iterator<Item = (i32, bool)>| {
            let callee = |(index, takes_over): (i32, bool)| {
                Some(Callee { subgraph: index.try_into().ok()?, takes_over })
            };
            Self::Calls(callees.filter_map(callee).collect())
        };
        let data = node.builtin_data;
        // SAFETY: a node's code tells the type of its data. Those of WHILE, IF and CALL_ONCE have
        // nothing but their subgraphs.
        Some(unsafe {
            match Code(registration.builtin_code) {
                Code::CUSTOM => {
                    let name = Some(text(registration.custom_name));
                    let (start, len) = (node.custom_initial_data, node.custom_initial_data_size);
                    let options = (!start.is_null())
                        .then(|| slice::from_raw_parts(start.cast(), len.max(0) as usize));
                    let name = name.filter(|name| name.starts_with(PREFIX))?;
                    Self::Flex { name, options: options.unwrap_or_default().into() }
                }
                Code::VAR_HANDLE => {
                    let params = data.cast::<TfLiteVarHandleParams>().as_ref()?;
                    let (container, name) = (text(params.container), text(params.shared_name));
                    Self::VarHandle(Name::Shared { container: container.into(), name: name.into() })
                }
                Code::READ_VARIABLE => Self::ReadVariable,
                Code::ASSIGN_VARIABLE => Self::AssignVariable,
                Code::WHILE => {
                    let &[condition, body] = data.cast::<[i32; 2]>().as_ref()?;
                    calls(&mut [(condition, false), (body, true)].into_iter())
                }
                Code::IF => {
                    calls(&mut data.cast::<[i32; 2]>().as_ref()?.iter().map(|&it| (it, true)))
                }
                Code::CALL_ONCE => calls(&mut [(*data.cast::<i32>().as_ref()?, true)].into_iter()),
                Code::STABLEHLO_CASE => {
                    let params = data.cast::<TfLiteStablehloCaseParams>().as_ref()?;
                    let branches = params.branch_subgraph_indices.iter().map(|&it| (it, false));
                    calls(&mut branches.take(params.num_branches as usize))
                }
                Code::STABLEHLO_COMPOSITE => {
                    let params = data.cast::<TfLiteStablehloCompositeParams>().as_ref()?;
                    calls(&mut [(params.subgraph_index, false)].into_iter())
                }
                _ => return None,
            }
        })
    }
}
