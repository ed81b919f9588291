//! Recurrent layers: one walk through time and one LSTM cell, over several kinds of [`Arithmetic`].

pub mod basic;
pub mod float;
pub mod integer;
pub mod narrow;
pub mod product;
pub mod svdf;
pub mod wide;

use bytemuck::{Pod, Zeroable, cast_slice};
use flexlite_kernels::Cpu;
use flexlite_kernels::matvec::{TILE, Weight};

use self::product::{Factor, Matrix, Product, Sums, carve, part};
use crate::{Call, Fault};

/// The gates, in the order that their weights are stacked. An RNN has only the first, a coupled
/// LSTM lacks the last, and all but the first may have peepholes.
pub mod gate {
    /// What may be added to the cell.
    pub const CANDIDATE: usize = 0;
    /// How much of the cell stays.
    pub const FORGET: usize = 1;
    /// How much of the cell is shown.
    pub const OUTPUT: usize = 2;
    /// How much of the candidate is added.
    pub const INPUT: usize = 3;
}

/// The inputs of [`layer`]. Its outputs are the result, the state, the cells and scratch.
pub mod input {
    /// The sequence.
    pub const VALUES: usize = 0;
    /// A second sequence, with weights of its own.
    pub const AUXILIARY: usize = 1;
    /// The first of four matrices, in the order of [`Layer::matrices`](super::Layer::matrices).
    pub const MATRICES: usize = 2;
    /// Recurrent weights that are a diagonal, in place of their matrix.
    pub const DIAGONALS: usize = 6;
    /// The gates' biases.
    pub const BIASES: usize = 7;
    /// The weights from the cells to the gates.
    pub const PEEPHOLES: usize = 8;
    /// The weights that follow layer normalisation.
    pub const NORMS: usize = 9;
    /// The projection's bias.
    pub const PROJECTION_BIAS: usize = 10;
    /// The [`Arithmetic`](super::Arithmetic).
    pub const ARITHMETIC: usize = 11;
}

/// The parameters of [`layer`].
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Layer {
    /// The weights of the sequence, of the auxiliary one, of the state, and of the projection.
    pub matrices: [Matrix; 4],
    /// 1 for an RNN; 3 or 4 for an LSTM.
    pub gates: u32,
    /// The cells, and so the rows of each gate.
    pub cells: u32,
    /// The values in one state and in one result.
    pub outputs: u32,
    /// The sequences.
    pub batch: u32,
    /// The length of each.
    pub steps: u32,
    /// Not 0 if time is the outer axis.
    pub is_time_major: u32,
    /// Not 0 if time runs backwards.
    pub is_reversed: u32,
}

/// What one gate is computed from. Whatever the layer lacks is empty.
pub struct GateInputs<'a, A: Arithmetic> {
    /// Which [`gate`] it is.
    pub gate: usize,
    /// The products with the sequence, with the auxiliary one and with the state.
    pub sums: [Sums<'a>; 3],
    /// Diagonal weights for `state`.
    pub diagonal: &'a [A::Level],
    /// The last result.
    pub state: &'a [A::Value],
    /// Weights for `cells`.
    pub peephole: &'a [A::Peephole],
    /// The cells.
    pub cells: &'a [A::Level],
    /// The weights that follow layer normalisation.
    pub norm: &'a [A::Level],
    /// The bias.
    pub bias: &'a [A::Bias],
}

/// The types and the roundings of a cell. A value of it holds the scales of one layer.
pub trait Arithmetic: Pod {
    /// The matrices.
    type Weight: Weight;
    /// Sequences and states.
    type Value: Factor<Self::Weight>;
    /// Gates and cells.
    type Level: Pod;
    /// What the cells show. Without a projection, that is the state.
    type Hidden: Factor<Self::Weight>;
    /// Biases.
    type Bias: Pod;
    /// The weights from the cells to the gates.
    type Peephole: Pod;

    /// Computes a gate, its activation included.
    fn gate(&self, cpu: Cpu, inputs: &GateInputs<Self>, levels: &mut [Self::Level]);

    /// What an input gate is when it is coupled to the forget gate.
    fn complement(forget: Self::Level) -> Self::Level;

    /// Replaces each cell by `forget * cell + input * candidate`, clipped.
    fn update(&self, cpu: Cpu, gates: [&[Self::Level]; 3], cells: &mut [Self::Level]);

    /// Writes the output gate times the activation of the cells.
    fn show(
        &self,
        cpu: Cpu,
        output: &[Self::Level],
        cells: &[Self::Level],
        hidden: &mut [Self::Hidden],
    );

    /// Writes the state from the projection's sums and its optional bias. Layers with a
    /// projection are refused for an arithmetic that leaves this out.
    fn project(&self, _cpu: Cpu, _sums: Sums, _bias: &[Self::Bias], _state: &mut [Self::Value]) {}
}

impl Layer {
    /// The bytes of scratch that [`layer`] needs.
    pub fn scratch_size<A: Arithmetic>(&self) -> u64 {
        let [input, auxiliary, recurrent, projection] = self.matrices;
        let (batch, ahead) = (self.batch as usize, self.batch as usize * self.steps_at_once());
        let products = [(input, ahead), (auxiliary, ahead), (recurrent, batch)];
        let products = products.map(|(matrix, count)| matrix.scratch_size::<_, A::Value>(count));
        let levels = (u64::from(self.cells) * size_of::<A::Level>() as u64).next_multiple_of(4);
        let own = 5 * levels + projection.scratch_size::<_, A::Hidden>(1);
        products.into_iter().fold(own, u64::saturating_add)
    }

    /// Inputs do not wait for the state, so a small batch takes several steps through their weights.
    fn steps_at_once(&self) -> usize {
        TILE.div_ceil(self.batch.max(1) as usize).min(self.steps.max(1) as usize)
    }

    /// Where a sequence has its vector for this step.
    fn position(&self, step: usize, sequence: usize) -> usize {
        let (steps, batch) = (self.steps as usize, self.batch as usize);
        let time = if self.is_reversed == 0 { step } else { steps - 1 - step };
        if self.is_time_major == 0 { sequence * steps + time } else { time * batch + sequence }
    }
}

/// Runs an RNN or an LSTM over whole sequences. See [`input`] for its operands.
pub fn layer<A: Arithmetic>(call: &mut Call) -> Result<(), Fault> {
    let (cpu, layer) = (call.cpu, call.params::<Layer>());
    let (results, states) = (call.output::<A::Value>(0), call.output::<A::Value>(1));
    let (all_cells, scratch) = (call.output::<A::Level>(2), &mut call.output::<i32>(3));
    let [batch, steps, outputs] = [layer.batch, layer.steps, layer.outputs].map(|n| n as usize);
    let at_once = layer.steps_at_once();
    let mut product = |which: usize, count| {
        let weights = call.input(input::MATRICES + which);
        Product::new::<A::Value>(layer.matrices[which], weights, count, scratch)
    };
    let mut ahead = [product(0, batch * at_once), product(1, batch * at_once)];
    let mut recurrent = product(2, batch);
    let mut cell = Cell::<A>::new(call, scratch);
    let cells_each = all_cells.len() / batch;

    for step in 0..steps {
        if step % at_once == 0 {
            for (product, sequence) in ahead.iter_mut().zip([input::VALUES, input::AUXILIARY]) {
                let positions = (step * batch..steps.min(step + at_once) * batch)
                    .map(|vector| layer.position(vector / batch, vector % batch));
                product.multiply(cpu, call.input::<A::Value>(sequence), positions);
            }
        }
        recurrent.multiply(cpu, states, 0..batch);
        for (sequence, state) in states.chunks_exact_mut(outputs).enumerate() {
            let vector = step % at_once * batch + sequence;
            let sums = [ahead[0].sums(vector), ahead[1].sums(vector), recurrent.sums(sequence)];
            cell.advance(cpu, &sums, state, &mut all_cells[sequence * cells_each..][..cells_each]);
            results[layer.position(step, sequence) * outputs..][..outputs].copy_from_slice(state);
        }
    }
    Ok(())
}

/// The weights and the working space for one step of one sequence.
struct Cell<'a, A: Arithmetic> {
    arithmetic: &'a A,
    gate_count: usize,
    diagonals: &'a [A::Level],
    biases: &'a [A::Bias],
    peepholes: &'a [A::Peephole],
    norms: &'a [A::Level],
    projection_bias: &'a [A::Bias],
    projection: Option<Product<'a, A::Weight>>,
    gates: [&'a mut [A::Level]; 4],
    hidden: &'a mut [A::Hidden],
}

impl<'a, A: Arithmetic> Cell<'a, A> {
    fn new(call: &Call<'a>, scratch: &mut &'a mut [i32]) -> Self {
        let layer = call.params::<Layer>();
        let (matrix, weights) = (layer.matrices[3], call.input(input::MATRICES + 3));
        Self {
            arithmetic: &call.input(input::ARITHMETIC)[0],
            gate_count: layer.gates as usize,
            diagonals: call.input(input::DIAGONALS),
            biases: call.input(input::BIASES),
            peepholes: call.input(input::PEEPHOLES),
            norms: call.input(input::NORMS),
            projection_bias: call.input(input::PROJECTION_BIAS),
            projection: (matrix.size.rows > 0)
                .then(|| Product::new::<A::Hidden>(matrix, weights, 1, scratch)),
            gates: core::array::from_fn(|_| carve(scratch, layer.cells as usize)),
            hidden: carve(scratch, layer.cells as usize),
        }
    }

    fn advance(
        &mut self,
        cpu: Cpu,
        sums: &[Sums; 3],
        state: &mut [A::Value],
        cells: &mut [A::Level],
    ) {
        self.compute_gate(cpu, gate::CANDIDATE, sums, state, cells);
        if self.gate_count == 1 {
            return state.copy_from_slice(cast_slice(self.gates[gate::CANDIDATE]));
        }
        self.compute_gate(cpu, gate::FORGET, sums, state, cells);
        if self.gate_count > gate::INPUT {
            self.compute_gate(cpu, gate::INPUT, sums, state, cells);
        } else {
            let [_, forget, _, input] = &mut self.gates;
            input.iter_mut().zip(&**forget).for_each(|(input, &kept)| *input = A::complement(kept));
        }
        let (arithmetic, [candidate, forget, _, input]) = (self.arithmetic, &self.gates);
        arithmetic.update(cpu, [forget, input, candidate], cells);
        // The output gate's peephole sees the new cells.
        self.compute_gate(cpu, gate::OUTPUT, sums, state, cells);
        arithmetic.show(cpu, self.gates[gate::OUTPUT], cells, self.hidden);
        match &mut self.projection {
            Some(projection) => {
                projection.multiply(cpu, self.hidden, [0]);
                arithmetic.project(cpu, projection.sums(0), self.projection_bias, state);
            }
            None => state.copy_from_slice(cast_slice(self.hidden)),
        }
    }

    #[inline(never)]
    fn compute_gate(
        &mut self,
        cpu: Cpu,
        gate: usize,
        sums: &[Sums; 3],
        state: &[A::Value],
        cells: &[A::Level],
    ) {
        let (arithmetic, len) = (self.arithmetic, self.hidden.len());
        let inputs = GateInputs {
            gate,
            sums: [
                sums[0].of_gate(gate, len),
                sums[1].of_gate(gate, len),
                sums[2].of_gate(gate, len),
            ],
            diagonal: part(self.diagonals, gate, len),
            state,
            peephole: gate.checked_sub(1).map_or(&[], |at| part(self.peepholes, at, len)),
            cells,
            norm: part(self.norms, gate, len),
            bias: part(self.biases, gate, len),
        };
        arithmetic.gate(cpu, &inputs, self.gates[gate]);
    }
}

/// Replaces each of `levels` by `function` of it and of the matching item, while there are items.
#[inline(always)]
fn combine<T: Copy, U>(
    levels: &mut [T],
    items: impl IntoIterator<Item = U>,
    function: impl Fn(T, U) -> T,
) {
    for (level, item) in levels.iter_mut().zip(items) {
        *level = function(*level, item);
    }
}

/// Replaces each of `levels` by `function` of it.
#[inline(always)]
fn transform<T: Copy>(levels: &mut [T], function: impl Fn(T) -> T) {
    for level in levels {
        *level = function(*level);
    }
}

/// Replaces each of `cells` by `function` of it and of its three `gates`.
#[inline(always)]
fn update_each<T: Copy>(cells: &mut [T], gates: [&[T]; 3], function: impl Fn(T, [T; 3]) -> T) {
    let gates = gates[0].iter().zip(gates[1]).zip(gates[2]);
    combine(
        cells,
        gates,
        #[inline(always)]
        |cell, ((&a, &b), &c)| function(cell, [a, b, c]),
    );
}
