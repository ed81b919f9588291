//! Reads and replaces the nodes of a subgraph, which LiteRT allows only while it applies a delegate.

use std::ffi::{c_char, c_int, c_void};
use std::{mem, ptr, slice};

use flexlite::Result;
use flexlite_bindings::abi::OK;

use super::abi::{
    Reporter, TfLiteContext, TfLiteDelegate, TfLiteDelegateParams, TfLiteNode, TfLiteRegistration,
};
use super::ints::{self, Ints};
use super::{Context, Node, Slot, check};

pub struct Editor {
    pub context: Context,
    /// The subgraph that the delegate is being applied to.
    through: Context,
    index: c_int,
}

impl Editor {
    /// The subgraph of this index in the same interpreter, if there is one.
    pub fn open(through: Context, index: usize) -> Option<Self> {
        extern "C" fn ignore(_: *mut TfLiteContext, _: *const c_char) {}
        let (index, mut context) = (index as c_int, ptr::null_mut());
        // Only a failure tells how many subgraphs there are, and its message would stay in the log.
        // SAFETY: a C function may ignore the arguments after its own. The reporter is put back.
        let status = unsafe {
            let ignore = mem::transmute::<*const (), Reporter>(ignore as *const ());
            let reporter = mem::replace(&mut (*through.0).report_error, ignore);
            let status = (through.raw().acquire_subgraph_context)(through.0, index, &mut context);
            (*through.0).report_error = reporter;
            status
        };
        (status == OK).then(|| Self { context: Context(context), through, index })
    }

    /// The nodes that run, in an order that they can run in.
    pub fn plan(&self) -> Result<Vec<Node>> {
        self.planned()?.into_iter().map(|index| self.node(index)).collect()
    }

    /// The same, with those that delegates have replaced.
    pub fn nodes(&self) -> Result<Vec<Node>> {
        let count = self.planned()?.into_iter().max().map_or(0, |last| last + 1);
        (0..count).map(|index| self.node(index)).collect()
    }

    /// Has LiteRT group these nodes into partitions. Gives the node for each, with its members.
    pub fn replace(
        &self,
        nodes: &[usize],
        kernel: TfLiteRegistration,
        delegate: *mut TfLiteDelegate,
    ) -> Result<Vec<(Node, Vec<Node>)>> {
        let (before, mut nodes) = (self.planned()?, Ints::new(nodes.iter().copied()));
        let replace = self.context.raw().replace_node_subsets;
        // SAFETY: LiteRT copies the list, and calls no function of the delegate.
        let status = unsafe { replace(self.context.0, kernel, nodes.as_ptr(), delegate) };
        check(status, "partition the graph")?;
        let last = before.into_iter().max();
        let added = self.planned()?.into_iter().filter(|&index| Some(index) > last);
        let describe = |index| {
            let (node, _) = self.locate(index)?;
            // SAFETY: this is the data of every node that stands for a partition.
            let members = unsafe {
                ints::items((*(*node).builtin_data.cast::<TfLiteDelegateParams>()).nodes_to_replace)
            };
            let members = members.iter().map(|&member| self.node(member as usize));
            Ok((self.node(index)?, members.collect::<Result<_>>()?))
        };
        added.map(describe).collect()
    }

    /// Gives a partition's node its kernel. LiteRT would see only the effects that the node's own
    /// operands show, and a later delegate could then move it past others.
    pub fn equip(&self, node: &Node, kernel: *mut c_void, members: &[Node]) -> Result<()> {
        // SAFETY: nothing else refers to the node meanwhile.
        let node = unsafe { &mut *self.locate(node.index)?.0 };
        node.user_data = kernel;
        node.might_have_side_effect |= members.iter().any(|member| member.has_effects);
        Ok(())
    }

    /// Those of these tensors that may be outputs of the subgraph.
    ///
    /// A context does not list them, but they are the outputs of a partition of all nodes. That
    /// leaves out inputs that are passed through, so for the preview the first node writes those.
    pub fn outputs_among(&self, slots: &[Slot]) -> Result<Vec<Slot>> {
        let plan = self.plan()?;
        let Some(first) = plan.first().filter(|_| !slots.is_empty()) else {
            return Ok(slots.into());
        };
        let mut written = Vec::from_iter(plan.iter().flat_map(Node::writes));
        written.sort();
        let inputs = slots.iter().copied().filter(|slot| written.binary_search(slot).is_err());
        let mut outputs = Ints::new(first.writes().chain(inputs).map(Slot::index));
        let (mut none, mut all) =
            (Ints::new([].into_iter()), Ints::new(plan.iter().map(|node| node.index)));
        let (node, preview) =
            (self.locate(first.index)?.0, self.context.raw().preview_partitioning);
        let (mut partitions, mut count) = (ptr::null_mut(), 0);
        // SAFETY: the preview only reads the node, which gets its operands back. Its results stay
        // until the next preview.
        let mut results = unsafe {
            let own = ((*node).inputs, (*node).outputs);
            ((*node).inputs, (*node).outputs) = (none.as_ptr(), outputs.as_ptr());
            let status = preview(self.context.0, all.as_ptr(), &mut partitions, &mut count);
            ((*node).inputs, (*node).outputs) = own;
            check(status, "preview a partition")?;
            let partitions = (count > 0).then(|| slice::from_raw_parts(partitions, count as usize));
            let partitions = partitions.unwrap_or_default().iter();
            Vec::from_iter(partitions.flat_map(|it| ints::items(it.output_tensors)).copied())
        };
        results.sort();
        let is_output = |slot: &Slot| results.binary_search(&(slot.index() as c_int)).is_ok();
        Ok(slots.iter().copied().filter(is_output).collect())
    }

    fn planned(&self) -> Result<Vec<usize>> {
        let (mut plan, get) = (ptr::null_mut(), self.context.raw().get_execution_plan);
        // SAFETY: the list stays until it is asked for again.
        unsafe {
            check(get(self.context.0, &mut plan), "list its nodes")?;
            Ok(ints::items(plan).iter().map(|&index| index as usize).collect())
        }
    }

    fn node(&self, index: usize) -> Result<Node> {
        let (node, registration) = self.locate(index)?;
        // SAFETY: LiteRT has just given them.
        Ok(unsafe { Node::read(self.context, index, &*node, &*registration) })
    }

    /// The pointers last until a node is added.
    fn locate(&self, index: usize) -> Result<(*mut TfLiteNode, *mut TfLiteRegistration)> {
        let (mut node, mut registration) = (ptr::null_mut(), ptr::null_mut());
        let get = self.context.raw().get_node_and_registration;
        // SAFETY: LiteRT checks the index.
        let status = unsafe { get(self.context.0, index as c_int, &mut node, &mut registration) };
        check(status, "find a node").map(|()| (node, registration))
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        // SAFETY: it was acquired in this way.
        unsafe { (self.through.raw().release_subgraph_context)(self.through.0, self.index) };
    }
}
