//! An interpreter that keeps TFLite's rules on resizing and allocating.

use std::{collections::BTreeMap, sync::Arc};

use flexlite::runtime::shape::{self, Shape};
use flexlite::{Budget, ElementType, Model, Result, Tensor};

use crate::{Description, Details, Kind, Source, misuse};

/// Names each tensor by its subgraph and its index there.
pub struct Interpreter {
    /// What the file says.
    pub description: Arc<Description>,
    /// The file.
    pub source: Source,
    /// A model can be described although it cannot be compiled.
    engine: Option<flexlite::Interpreter>,
    /// The subgraph that the engine is set to.
    current: usize,
    states: Vec<State>,
}

#[derive(Clone, Default)]
struct State {
    /// Whether the engine has tensors for the subgraph.
    has_tensors: bool,
    /// Whether it has been allocated since its last resize.
    is_ready: bool,
    /// Inputs whose new shapes await allocation.
    resized: BTreeMap<i32, Shape>,
}

impl Interpreter {
    /// An interpreter that needs [`start`](Self::start) before it can allocate.
    pub fn new(description: Arc<Description>, source: Source) -> Self {
        let states = vec![State::default(); description.subgraphs.len()];
        Self { description, source, engine: None, current: 0, states }
    }

    /// Gives it the compiled model.
    pub fn start(&mut self, model: &Model) -> Result<&mut flexlite::Interpreter> {
        let engine = flexlite::Interpreter::unprepared(model)?;
        self.source.let_go();
        Ok(self.engine.insert(engine))
    }

    /// What runs the model, once it is started.
    pub fn engine(&mut self) -> Option<&mut flexlite::Interpreter> {
        self.engine.as_mut()
    }

    /// The budget to make tensors from.
    pub fn budget(&self) -> Budget {
        self.engine.as_ref().map(|engine| engine.budget().clone()).unwrap_or_default()
    }

    /// The shape that a tensor has, or will have once it is allocated.
    pub fn shape(&mut self, subgraph: usize, index: i32) -> Result<Vec<i32>> {
        let stated = self.description.tensor(subgraph, index)?.shape.clone();
        let dims = |shape: &[usize]| shape.iter().map(|&size| size as i32).collect();
        if let Some(shape) = self.states[subgraph].resized.get(&index) {
            return Ok(dims(shape));
        }
        Ok(self.live(subgraph, index)?.map_or(stated, |value| dims(value.shape())))
    }

    /// Asks for another shape. If `is_strict`, only sizes that the model leaves open may change.
    pub fn resize(
        &mut self,
        subgraph: usize,
        index: i32,
        dims: &[i32],
        is_strict: bool,
    ) -> Result<()> {
        let is_same = self.shape(subgraph, index)? == dims;
        let Details { kind, name, shape_signature: open, .. } =
            self.description.tensor(subgraph, index)?;
        let is_open = || {
            open.len() == dims.len()
                && open.iter().zip(dims).all(|(&it, &new)| it == -1 || it == new)
        };
        if is_strict && !is_open() {
            return Err(misuse!("{name:?} has the shape {open:?}, so it cannot become {dims:?}"));
        }
        let shape = shape::from_ints(dims.iter().copied())?;
        shape::element_count(&shape)?;
        let state = &mut self.states[subgraph];
        match kind {
            _ if is_same => return Ok(()),
            Kind::Input => _ = state.resized.insert(index, shape),
            // Programs often resize outputs too, whose shapes follow from the inputs'.
            Kind::Computed => {}
            _ => return Err(misuse!("{name:?} is not an input, so it cannot be resized")),
        }
        state.is_ready = false;
        Ok(())
    }

    /// Gives inputs their new shapes, and checks and plans the subgraph for them.
    pub fn allocate(&mut self, subgraph: usize) -> Result<()> {
        let State { is_ready, has_tensors, resized } = &self.states[subgraph];
        if *is_ready {
            return Ok(());
        }
        // Programs allocate before they resize, and the sizes that stand for open ones need not work.
        let graph = &self.description.subgraphs[subgraph];
        let is_open = |&index: &i32| graph.tensors[index as usize].shape_signature.contains(&-1);
        let awaits_shapes = !has_tensors && resized.is_empty() && graph.inputs.iter().any(is_open);
        self.apply_shapes(subgraph)?;
        let result = self.select(subgraph)?.prepare();
        self.states[subgraph].is_ready = result.is_ok() || awaits_shapes;
        if awaits_shapes { Ok(()) } else { result }
    }

    /// [`allocate`](Self::allocate) for a caller that invokes at once, which then checks and plans.
    pub fn apply_shapes(&mut self, subgraph: usize) -> Result<()> {
        self.select(subgraph)?;
        self.states[subgraph].has_tensors = true;
        while let Some((&index, shape)) = self.states[subgraph].resized.first_key_value() {
            let element = self.description.tensor(subgraph, index)?.element;
            let zeros = Tensor::zeros(element, shape, &self.budget())?;
            self.replace_input(subgraph, index, zeros)?;
            self.states[subgraph].resized.remove(&index);
        }
        self.states[subgraph].is_ready = true;
        Ok(())
    }

    /// Whether a subgraph has been allocated since its last resize.
    pub fn is_ready(&self, subgraph: usize) -> bool {
        self.states[subgraph].is_ready
    }

    /// Clears the state of recurrent ops.
    pub fn reset_variables(&mut self) {
        self.engine.iter_mut().for_each(flexlite::Interpreter::reset_state);
    }

    /// The engine, set to a subgraph that is ready to be invoked.
    pub fn ready(&mut self, subgraph: usize) -> Result<&mut flexlite::Interpreter> {
        if !self.states[subgraph].is_ready {
            return Err(misuse!(
                "tensors must be allocated before an invoke, and after each resize"
            ));
        }
        self.select(subgraph)
    }

    /// A tensor's value, or why it has none. A sparse constant gives its stored values in a row.
    pub fn value(&mut self, subgraph: usize, index: i32) -> Result<Tensor> {
        if let Some(value) = self.live(subgraph, index)? {
            return Ok(value.clone());
        }
        let (details, budget) = (self.description.tensor(subgraph, index)?, self.budget());
        let Kind::Constant(range) = &details.kind else {
            return Err(self.absence(subgraph, index));
        };
        constant(details, &self.source.file()?.bytes()[range.clone()], &budget)
    }

    /// The value that the engine holds, if any.
    pub fn live(&mut self, subgraph: usize, index: i32) -> Result<Option<&Tensor>> {
        self.description.tensor(subgraph, index)?;
        let state = &self.states[subgraph];
        if !state.has_tensors || state.resized.contains_key(&index) {
            return Ok(None);
        }
        self.select(subgraph)?.tensor(index as usize)
    }

    /// A tensor's bytes, to change, if it has this shape. They stay where they are until the next
    /// allocation, invoke or reset.
    pub fn bytes_mut(&mut self, subgraph: usize, index: i32, shape: &[usize]) -> Result<&mut [u8]> {
        self.expect_shape(subgraph, index, shape)?;
        let bytes = self.select(subgraph)?.tensor_bytes_mut(index as usize)?;
        Ok(bytes.expect("it has a shape"))
    }

    /// Sets an input to a value of its shape.
    pub fn set_input(&mut self, subgraph: usize, index: i32, value: Tensor) -> Result<()> {
        self.expect_shape(subgraph, index, value.shape())?;
        self.replace_input(subgraph, index, value)
    }

    fn expect_shape(&mut self, subgraph: usize, index: i32, given: &[usize]) -> Result<()> {
        match self.live(subgraph, index)?.map(Tensor::shape) {
            Some(shape) if shape == given => Ok(()),
            Some(shape) => Err(misuse!("tensor {index} has the shape {shape:?}, not {given:?}")),
            None => Err(self.absence(subgraph, index)),
        }
    }

    fn replace_input(&mut self, subgraph: usize, index: i32, value: Tensor) -> Result<()> {
        let engine = self.select(subgraph)?;
        let position = engine.inputs().iter().position(|port| port.tensor == index as usize);
        engine.set_input(position.ok_or_else(|| misuse!("tensor {index} is not an input"))?, value)
    }

    #[cold]
    fn absence(&self, subgraph: usize, index: i32) -> flexlite::Error {
        let graph = &self.description.subgraphs[subgraph];
        let cause = match graph.tensors[index as usize].kind {
            Kind::Constant(_) => "is a constant, which cannot be changed",
            _ if !self.states[subgraph].is_ready => "has no data until tensors are allocated",
            _ if graph.outputs.contains(&index) => "has no data until an invoke succeeds",
            _ => "has no data: it is inside the model, and such tensors are not preserved",
        };
        misuse!("tensor {index} {cause}")
    }

    #[inline]
    fn select(&mut self, subgraph: usize) -> Result<&mut flexlite::Interpreter> {
        let engine = self.engine.as_mut().ok_or_else(|| misuse!("tensors are not allocated"))?;
        if subgraph != self.current {
            let mut signatures = engine.model().signatures().iter();
            match signatures.find(|it| it.subgraph == subgraph).map(|it| it.key.clone()) {
                _ if subgraph == 0 => engine.use_main()?,
                Some(key) => engine.use_signature(&key)?,
                None => return Err(misuse!("subgraph {subgraph} has no signature")),
            }
            self.current = subgraph;
        }
        Ok(engine)
    }
}

fn constant(details: &Details, bytes: &[u8], budget: &Budget) -> Result<Tensor> {
    let element = details.element;
    let shape = match details.is_sparse {
        true => Shape::from_slice(&[bytes.len() / element.size().max(1)]),
        false => shape::from_ints(details.shape.iter().copied())?,
    };
    // Converters pad some buffers.
    let len = match element {
        ElementType::String => bytes.len(),
        _ => element.bytes_for(shape::element_count(&shape)?).min(bytes.len() as u64) as usize,
    };
    Tensor::from_bytes(element, &shape, &bytes[..len], budget)
}
