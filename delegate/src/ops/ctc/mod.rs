//! Decoders for connectionist temporal classification: from logits at each time to labels.

mod beam;

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::{F32, F64};
use flexlite_runtime::{Budget, CountedVec, DynamicCall, Element, Result, Tensor, Types};
use flexlite_runtime::{ensure, invalid, shape, with_element};
use num_traits::Float;

use beam::Search;

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("CTCBeamSearchDecoder", Types::of(&[F32, F64]), beam_search),
    KernelRow::new("CTCGreedyDecoder", Types::of(&[F32, F64]), greedy),
];

fn greedy(node: &mut KernelNode) -> Result<()> {
    let (blank, merges) = (node.op.get("blank_index")?, node.op.get("merge_repeated")?);
    with_element!(node.input_info(0)?.element, [f32, f64], |T| {
        node.run_with(move |call| decode_greedily::<T>(call, blank, merges))?
    })
}

fn beam_search(node: &mut KernelNode) -> Result<()> {
    let (width, paths) = (node.op.get("beam_width")?, node.op.get("top_paths")?);
    let merges = node.op.get("merge_repeated")?;
    ensure!(paths <= width, "a beam of width {width} cannot give {paths} paths");
    with_element!(node.input_info(0)?.element, [f32, f64], |T| {
        node.run_with(move |call| decode_by_search::<T>(call, width, paths, merges))?
    })
}

/// Logits `[time, batch, classes]`, and the length of each sequence in the batch.
struct Batch {
    logits: Tensor,
    lengths: Tensor,
    size: usize,
    classes: usize,
}

impl Batch {
    fn of(call: &DynamicCall) -> Result<Self> {
        let (logits, lengths) = (call.input(0)?, call.input(1)?);
        let &[time, size, classes @ (1..)] = logits.shape() else {
            return Err(invalid!("expected logits by time, batch and class, not {logits}"));
        };
        ensure!(lengths.shape() == [size], "{lengths} are not the lengths of {logits}");
        for &len in lengths.as_slice::<i32>()? {
            ensure!(len <= time as i32, "length {len} is over the {time} steps given");
        }
        Ok(Self { logits, lengths, size, classes })
    }

    /// The logits of one sequence, at each of its times.
    fn steps<T: Element>(&self, sequence: usize) -> Result<impl Iterator<Item = &[T]>> {
        let len = self.lengths.as_slice::<i32>()?[sequence].max(0) as usize;
        let rows = self.logits.as_slice()?.chunks_exact(self.classes);
        Ok(rows.skip(sequence).step_by(self.size).take(len))
    }
}

/// The labels of every path of each sequence in turn.
struct Decoded {
    labels: CountedVec<u32>,
    /// Where each path starts, and where the last ends.
    bounds: CountedVec<usize>,
}

impl Decoded {
    fn new(budget: &Budget) -> Self {
        Self { labels: CountedVec::new(budget), bounds: CountedVec::new(budget) }
    }

    fn clear(&mut self) -> Result<()> {
        self.labels.clear();
        self.bounds.resize(1, 0)
    }

    fn end_path(&mut self) -> Result<()> {
        self.bounds.push(self.labels.len())
    }

    /// Sets the indices, values and shape of a sparse tensor for each of the paths.
    fn set_outputs(&self, call: &mut DynamicCall, paths: usize) -> Result<()> {
        for path in 0..paths {
            let bounds = self.bounds.windows(2).skip(path).step_by(paths);
            let rows = bounds.map(|bounds| &self.labels[bounds[0]..bounds[1]]);
            let lens = rows.clone().map(<[_]>::len);
            let (count, longest) = (lens.clone().sum(), lens.clone().max().unwrap_or(0));
            let indices = call.output::<i64>(path, &[count, 2])?.as_chunks_mut().0;
            let places =
                (0..).zip(lens).flat_map(|(row, len)| (0..len as i64).map(move |at| [row, at]));
            indices.iter_mut().zip(places).for_each(|(index, place)| *index = place);
            let values = call.output::<i64>(paths + path, &[count])?;
            let labels = rows.clone().flatten();
            values.iter_mut().zip(labels).for_each(|(value, &label)| *value = label.into());
            call.output(2 * paths + path, &[2])?
                .copy_from_slice(&[rows.len() as i64, longest as i64]);
        }
        Ok(())
    }
}

fn decode_greedily<T: Element + Float>(
    call: &mut DynamicCall,
    blank: i64,
    merges: bool,
) -> Result<()> {
    let (batch, budget) = (Batch::of(call)?, call.budget().clone());
    let blank = shape::axis(blank, batch.classes)
        .map_err(|_| invalid!("blank index {blank} is not among {} classes", batch.classes))?;
    call.with_state(
        || Decoded::new(&budget),
        |call, decoded| {
            decoded.clear()?;
            for (sequence, cost) in call.output::<T>(3, &[batch.size, 1])?.iter_mut().enumerate() {
                let mut previous = blank;
                *cost = T::zero();
                for logits in batch.steps::<T>(sequence)? {
                    let (label, logit) = first_largest(logits);
                    if label != blank && !(merges && label == previous) {
                        decoded.labels.push(label as u32)?;
                    }
                    (previous, *cost) = (label, *cost - logit);
                }
                decoded.end_path()?;
            }
            decoded.set_outputs(call, 1)
        },
    )
}

fn first_largest<T: Float>(logits: &[T]) -> (usize, T) {
    let numbered = logits.iter().copied().enumerate();
    numbered.fold((0, logits[0]), |best, next| if next.1 > best.1 { next } else { best })
}

fn decode_by_search<T: Element + Float>(
    call: &mut DynamicCall,
    width: usize,
    paths: usize,
    merges: bool,
) -> Result<()> {
    let (batch, budget) = (Batch::of(call)?, call.budget().clone());
    call.with_state(
        || (Search::<T>::new(width, &budget), Decoded::new(&budget)),
        |call, (search, decoded)| {
            decoded.clear()?;
            let mut scores = call.pool().take(T::TYPE, &[batch.size, paths])?;
            for (sequence, row) in scores.as_mut_slice()?.chunks_exact_mut(paths).enumerate() {
                search.restart(batch.classes)?;
                for logits in batch.steps(sequence)? {
                    search.step(logits, call.invocation)?;
                }
                for (rank, score) in row.iter_mut().enumerate() {
                    *score = search.read_path(rank, merges, &mut decoded.labels)?;
                    decoded.end_path()?;
                }
            }
            call.set_output(3 * paths, scores)?;
            decoded.set_outputs(call, paths)
        },
    )
}
