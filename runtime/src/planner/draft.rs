//! A stage in the making: steps over storages that have no place in memory yet.

use alloc::{collections::BTreeMap, vec, vec::Vec};

use smallvec::{SmallVec, smallvec};

use super::sharing::Sharing;
use super::{Operand, Planner, RowWise, Storage, Target};
use crate::executor::{Kernel, Role};
use crate::graph::{Graph, Node, TensorId};
use crate::machine::{Routine, Trial};
use crate::{
    Budget, Error, ErrorKind, Form, Lease, Op, Result, Tensor, ensure, invalid, kernel, steps,
};

/// Nodes are evaluated while planning if their inputs are known and, like their outputs, no larger
/// than this many bytes: enough for arithmetic on shapes.
const FOLD_LIMIT: usize = 1024;

/// Where the bytes of a storage come from.
#[derive(Clone)]
pub(super) enum Home {
    /// The plan's own data, from this offset.
    Data(usize),
    /// A value known when planning.
    Known(Tensor),
    /// A tensor that exists before the stage runs.
    Given(TensorId),
    /// A state tensor.
    State(TensorId),
    /// Steps of this stage write it.
    Computed,
}

pub(super) struct StorageEntry {
    pub home: Home,
    pub len: u64,
    /// The longest lifetime of the tensors that it holds, as in [`Graph::lifetimes`].
    pub lifetime: usize,
}

pub(super) struct PendingStep {
    pub kernel: Kernel,
    pub operands: SmallVec<[(Role, Storage); 6]>,
    pub node: usize,
    pub row_wise: Option<RowWise>,
}

impl PendingStep {
    /// Its input and its output, if it only copies the one to the other.
    pub fn as_copy(&self) -> Option<(Storage, Storage)> {
        let &[(_, from), (_, to)] = &self.operands[..] else { return None };
        (self.kernel.path == kernel!(steps::copy::bytes).path).then_some((from, to))
    }
}

pub(super) struct Draft<'g> {
    pub graph: &'g Graph,
    pub lifetimes: &'g [usize],
    pub values: &'g [Option<Tensor>],
    /// Whether `values` have meaningful shapes only.
    pub is_rehearsal: bool,
    pub target: Target,
    pub budget: &'g Budget,
    pub storages: Vec<StorageEntry>,
    pub operands: BTreeMap<TensorId, Operand<'g>>,
    /// The given tensors that were looked at, each with its value if that was too.
    pub relied_on: BTreeMap<TensorId, Option<Tensor>>,
    pub steps: Vec<PendingStep>,
    pub data: Vec<u8>,
    pub thread_scratch: Option<Storage>,
    pub sharing: Sharing,
    /// The sizes in all its operands' shapes.
    axes: usize,
    lease: Lease,
}

impl<'g> Draft<'g> {
    pub fn new(
        routine: &'g Routine,
        values: &'g [Option<Tensor>],
        is_rehearsal: bool,
        (target, sharing): (Target, Sharing),
        budget: &'g Budget,
    ) -> Self {
        Self {
            graph: &routine.graph,
            lifetimes: &routine.lifetimes,
            values,
            is_rehearsal,
            target,
            budget,
            storages: vec![StorageEntry { home: Home::Data(0), len: 0, lifetime: 0 }],
            operands: BTreeMap::new(),
            relied_on: BTreeMap::new(),
            steps: Vec::new(),
            data: Vec::new(),
            thread_scratch: None,
            sharing,
            axes: 0,
            lease: Lease::new(budget),
        }
    }

    /// Plans nodes from `start` for as long as it can, and gives the position of the first one left.
    pub fn plan_from(&mut self, start: usize) -> Result<usize> {
        for (position, node) in self.graph.nodes.iter().enumerate().skip(start) {
            let Form::Planned(op) = &node.form else { return Ok(position) };
            let step_count = self.steps.len();
            match self.plan_node(&**op, node, position) {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::Undetermined && position > start => {
                    self.steps.truncate(step_count);
                    return Ok(position);
                }
                Err(error) => return Err(error.in_model(&node.origin)),
            }
        }
        Ok(self.graph.nodes.len())
    }

    fn plan_node(&mut self, op: &dyn Op, node: &'g Node, position: usize) -> Result<()> {
        let step_count = self.steps.len();
        op.plan(&mut Planner { draft: self, node, position })?;
        let planned = node.outputs.iter().filter(|id| self.operands.contains_key(id)).count();
        ensure!(
            planned == node.outputs.len(),
            "has {} outputs, but takes {planned}",
            node.outputs.len()
        );

        self.account()?;
        if self.steps.len() > step_count
            && let Some(outputs) = self.fold(node)?
        {
            self.steps.truncate(step_count);
            for (&id, value) in node.outputs.iter().zip(outputs) {
                let storage = self.known_storage(value.clone());
                self.define(id, value.shape(), storage);
            }
        }
        Ok(())
    }

    /// Counts its own size against the budget.
    pub fn account(&mut self) -> Result<()> {
        let lists = size_of_val(&self.steps[..]) + size_of_val(&self.storages[..]);
        let operands = self.operands.len() * size_of::<Operand>() + self.axes * size_of::<usize>();
        // Each may have as much room again.
        self.lease.cover_bookkeeping(2 * (lists + operands + self.data.len()) as u64)
    }

    /// The outputs of a node that has just been planned, if they are worth computing now.
    fn fold(&mut self, node: &Node) -> Result<Option<Vec<Tensor>>> {
        let entry = |id| self.operands.get(&id).map(|operand| &self.storages[operand.storage.0]);
        let is_small = |id| entry(id).is_some_and(|entry| entry.len <= FOLD_LIMIT as u64);
        let is_known = |id| entry(id).is_some_and(|entry| matches!(entry.home, Home::Known(_)));
        if node.reads().next().is_none()
            || !node.reads().all(|id| is_known(id) && is_small(id))
            || !node.outputs.iter().all(|&id| is_small(id))
        {
            return Ok(None);
        }
        let mut inputs = Vec::new();
        for id in &node.inputs {
            inputs.push(id.map(|id| self.known(&self.operands[&id])).transpose()?.flatten());
        }
        // A node that fails on its values must do so only if it is reached, so its steps stay.
        Ok(Trial::new(self.graph, node, &inputs, self.target, self.budget).run().ok())
    }

    pub fn home(&self, storage: Storage) -> &Home {
        &self.storages[storage.0].home
    }

    pub fn add_storage(&mut self, home: Home, len: u64) -> Storage {
        self.storages.push(StorageEntry { home, len, lifetime: 0 });
        Storage(self.storages.len() - 1)
    }

    /// Appends to the plan's own data, and gives the offset.
    pub fn add_data(&mut self, bytes: &[u8], alignment: usize) -> usize {
        let offset = self.data.len().next_multiple_of(alignment);
        self.data.resize(offset, 0);
        self.data.extend_from_slice(bytes);
        offset
    }

    pub fn known_storage(&mut self, value: Tensor) -> Storage {
        let len = value.bytes().len() as u64;
        self.add_storage(Home::Known(value), len)
    }

    /// Adds a step, on behalf of `node`, that copies a storage to a new one.
    pub fn copy(&mut self, from: Storage, node: usize) -> Storage {
        let len = self.storages[from.0].len;
        let to = self.add_storage(Home::Computed, len);
        if len > 0 {
            let operands = smallvec![(Role::Input(0), from), (Role::Output(0), to)];
            self.steps.push(PendingStep {
                kernel: kernel!(steps::copy::bytes),
                operands,
                node,
                row_wise: None,
            });
        }
        to
    }

    pub fn define(&mut self, id: TensorId, shape: &[usize], storage: Storage) -> Operand<'g> {
        let (info, entry) = (&self.graph[id], &mut self.storages[storage.0]);
        entry.lifetime = entry.lifetime.max(self.lifetimes[id.0]);
        let operand =
            Operand { element: info.element, shape: shape.into(), storage, info: Some(info) };
        self.axes += shape.len();
        self.operands.insert(id, operand.clone());
        operand
    }

    pub fn operand(&mut self, id: TensorId) -> Result<Operand<'g>> {
        if let Some(operand) = self.operands.get(&id) {
            return Ok(operand.clone());
        }
        let info = &self.graph[id];
        if let Some(value) = &info.constant {
            let storage = self.known_storage(value.clone());
            return Ok(self.define(id, value.shape(), storage));
        }
        let value = self.values[id.0].as_ref().ok_or_else(|| invalid!("an input has no value"))?;
        let home = if info.state.is_some() { Home::State(id) } else { Home::Given(id) };
        let storage = self.add_storage(home, value.bytes().len() as u64);
        self.relied_on.insert(id, None);
        Ok(self.define(id, value.shape(), storage))
    }

    pub fn known(&self, operand: &Operand) -> Result<Option<Tensor>> {
        match self.home(operand.storage) {
            Home::Known(value) => self.viewed_as(value, operand).map(Some),
            _ => Ok(None),
        }
    }

    pub fn value(&mut self, operand: &Operand) -> Result<Tensor> {
        match *self.home(operand.storage) {
            Home::Known(ref value) => self.viewed_as(value, operand),
            _ if operand.count() == 0 => {
                Tensor::zeros(operand.element, &operand.shape, self.budget)
            }
            Home::State(_) => Err(crate::unsupported!("a variable tensor cannot decide a shape")),
            Home::Given(id) if !self.is_rehearsal => {
                let given = self.values[id.0].as_ref().expect("it was there when first looked at");
                // A handle to the tensor itself would keep its owner from reusing it.
                let copy =
                    Tensor::from_bytes(given.element(), given.shape(), given.bytes(), self.budget)?;
                self.relied_on.insert(id, Some(copy.clone()));
                self.viewed_as(&copy, operand)
            }
            _ => Err(Error::undetermined()),
        }
    }

    /// An operand may be an alias of `value` with another type or shape.
    pub fn viewed_as(&self, value: &Tensor, operand: &Operand) -> Result<Tensor> {
        if value.element() == operand.element && *value.shape() == operand.shape[..] {
            return Ok(value.clone());
        }
        Tensor::from_bytes(operand.element, &operand.shape, value.bytes(), self.budget)
    }
}
