//! Beam search over prefixes of labels (Graves, 2012, section 7.5). The last class is the blank,
//! and every probability is a logarithm.

use core::mem;

use flexlite_runtime::{Budget, CountedVec, Invocation, Result, invalid};
use num_traits::Float;

/// A sequence of labels that has been in the beam, as a node of a tree.
#[derive(Clone, Copy, Default)]
struct Prefix {
    parent: Option<usize>,
    label: usize,
    first_child: Option<usize>,
    next_sibling: Option<usize>,
    /// Its place in the beam, if it is there now.
    rank: Option<usize>,
}

/// The probability of the alignments that spell a prefix, by how they end.
#[derive(Clone, Copy)]
struct Mass<T> {
    blank: T,
    label: T,
    total: T,
}

impl<T: Float> Mass<T> {
    fn of_label(label: T) -> Self {
        Self { blank: T::neg_infinity(), label, total: label }
    }

    fn none() -> Self {
        Self::of_label(T::neg_infinity())
    }

    fn is_some(&self) -> bool {
        self.total != T::neg_infinity()
    }

    /// The part that a label can follow as a new one: a repeat needs a blank before it.
    fn before(&self, is_repeat: bool) -> T {
        if is_repeat { self.blank } else { self.total }
    }
}

/// A prefix in the beam, before and after the current step.
#[derive(Clone, Copy)]
struct Branch<T> {
    prefix: usize,
    old: Mass<T>,
    new: Mass<T>,
}

/// What may be in the next beam: the branch of this rank, or that branch with one more label.
#[derive(Clone, Copy)]
struct Candidate<T> {
    total: T,
    rank: u32,
    label: Option<u32>,
}

pub struct Search<T> {
    width: usize,
    prefixes: CountedVec<Prefix>,
    /// Most probable first.
    beam: CountedVec<Branch<T>>,
    next_beam: CountedVec<Branch<T>>,
    /// Once there are `width` of them, a heap with the least probable first.
    candidates: CountedVec<Candidate<T>>,
    /// For each label, the rank of the branch that it makes of the one being extended.
    children: CountedVec<Option<usize>>,
}

impl<T: Float> Search<T> {
    pub fn new(width: usize, budget: &Budget) -> Self {
        Self {
            width,
            prefixes: CountedVec::new(budget),
            beam: CountedVec::new(budget),
            next_beam: CountedVec::new(budget),
            candidates: CountedVec::new(budget),
            children: CountedVec::new(budget),
        }
    }

    /// Leaves only the empty prefix.
    pub fn restart(&mut self, classes: usize) -> Result<()> {
        let root = Prefix { label: classes - 1, rank: Some(0), ..Prefix::default() };
        let certain = Mass { blank: T::zero(), total: T::zero(), ..Mass::none() };
        let branch = Branch { prefix: 0, old: certain, new: certain };
        self.prefixes.resize(1, root)?;
        self.beam.resize(1, branch)?;
        (self.prefixes[0], self.beam[0]) = (root, branch);
        self.children.clear();
        self.children.resize(classes, None)
    }

    /// Takes in the logits of one more time.
    pub fn step(&mut self, logits: &[T], invocation: &Invocation) -> Result<()> {
        invocation.check_cancelled()?;
        let largest = super::first_largest(logits).1;
        let sum = logits.iter().fold(T::zero(), |sum, &logit| sum + (logit - largest).exp());
        let offset = largest + sum.ln();
        self.candidates.clear();
        for rank in 0..self.beam.len() {
            let total = self.stay(rank, logits, offset);
            self.admit(Candidate { total, rank: rank as u32, label: None })?;
        }
        for rank in 0..self.beam.len() {
            if self.beam[rank].old.total > self.threshold() {
                invocation.check_cancelled()?;
                self.extend(rank, &logits[..logits.len() - 1], offset)?;
            }
        }
        self.advance()
    }

    /// Appends the labels of the prefix of this rank, and gives its probability.
    pub fn read_path(&self, rank: usize, merges: bool, labels: &mut CountedVec<u32>) -> Result<T> {
        let too_few = || invalid!("the search found only {} paths", self.beam.len());
        let (branch, start) = (self.beam.get(rank).ok_or_else(too_few)?, labels.len());
        let mut prefix = &self.prefixes[branch.prefix];
        while let Some(parent) = prefix.parent.map(|parent| &self.prefixes[parent]) {
            if !(merges && parent.label == prefix.label) {
                labels.push(prefix.label as u32)?;
            }
            prefix = parent;
        }
        labels[start..].reverse();
        Ok(branch.new.total)
    }

    /// Works out the new probability of a prefix that is in the beam already.
    fn stay(&mut self, rank: usize, logits: &[T], offset: T) -> T {
        let Branch { prefix, old, .. } = self.beam[rank];
        let (prefix, mut label) = (self.prefixes[prefix], old.label);
        if let Some(parent) = prefix.parent.map(|parent| self.prefixes[parent]) {
            if let Some(branch) =
                parent.rank.map(|rank| &self.beam[rank]).filter(|b| b.new.is_some())
            {
                label = add(label, branch.old.before(parent.label == prefix.label));
            }
            label = label + (logits[prefix.label] - offset);
        }
        let blank = old.total + logits[logits.len() - 1] - offset;
        self.beam[rank].new = Mass { blank, label, total: add(blank, label) };
        self.beam[rank].new.total
    }

    /// Offers each prefix that is one label longer than a branch, and not in the beam.
    fn extend(&mut self, rank: usize, logits: &[T], offset: T) -> Result<()> {
        let Branch { prefix, old, .. } = self.beam[rank];
        let Prefix { label: last, first_child: mut next, .. } = self.prefixes[prefix];
        while let Some(child) = next.map(|child| &self.prefixes[child]) {
            (self.children[child.label], next) = (child.rank, child.next_sibling);
        }
        let mut threshold = self.threshold();
        for (label, &logit) in logits.iter().enumerate() {
            let total = logit - offset + old.before(label == last);
            match self.children[label].take().map(|child| &mut self.beam[child]) {
                // As in TensorFlow, a child that has been pushed out by now is not extended.
                Some(child) if !child.new.is_some() => child.old = Mass::none(),
                None if total > threshold => {
                    self.admit(Candidate { total, rank: rank as u32, label: Some(label as u32) })?;
                    threshold = self.threshold();
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// What a candidate has to beat.
    fn threshold(&self) -> T {
        if self.candidates.len() < self.width {
            T::neg_infinity()
        } else {
            self.candidates[0].total
        }
    }

    fn admit(&mut self, candidate: Candidate<T>) -> Result<()> {
        if self.candidates.len() < self.width {
            self.candidates.push(candidate)?;
            if self.candidates.len() == self.width {
                make_heap(&mut self.candidates);
            }
            return Ok(());
        }
        let least = mem::replace(&mut self.candidates[0], candidate);
        if least.label.is_none() {
            self.beam[least.rank as usize].new = Mass::none();
        }
        sift_down(&mut self.candidates, 0);
        Ok(())
    }

    /// Makes the candidates the beam.
    fn advance(&mut self) -> Result<()> {
        make_heap(&mut self.candidates);
        for end in (1..self.candidates.len()).rev() {
            self.candidates.swap(0, end);
            sift_down(&mut self.candidates[..end], 0);
        }
        self.beam.iter().for_each(|branch| self.prefixes[branch.prefix].rank = None);
        self.next_beam.resize(self.candidates.len(), self.beam[0])?;
        for position in 0..self.candidates.len() {
            let Candidate { total, rank, label } = self.candidates[position];
            let Branch { prefix, new, .. } = self.beam[rank as usize];
            let (prefix, mass) = match label {
                Some(label) => (self.child(prefix, label as usize)?, Mass::of_label(total)),
                None => (prefix, new),
            };
            self.prefixes[prefix].rank = Some(position);
            self.next_beam[position] = Branch { prefix, old: mass, new: mass };
        }
        mem::swap(&mut self.beam, &mut self.next_beam);
        Ok(())
    }

    /// Finds or adds the prefix that is `parent` and then `label`.
    fn child(&mut self, parent: usize, label: usize) -> Result<usize> {
        let (next_sibling, added) = (self.prefixes[parent].first_child, self.prefixes.len());
        let mut known = core::iter::successors(next_sibling, |&at| self.prefixes[at].next_sibling);
        if let Some(child) = known.find(|&child| self.prefixes[child].label == label) {
            return Ok(child);
        }
        self.prefixes.push(Prefix {
            parent: Some(parent),
            label,
            next_sibling,
            ..Prefix::default()
        })?;
        self.prefixes[parent].first_child = Some(added);
        Ok(added)
    }
}

/// The sum of two probabilities.
fn add<T: Float>(a: T, b: T) -> T {
    let (larger, smaller) = if a > b { (a, b) } else { (b, a) };
    if smaller == T::neg_infinity() { larger } else { larger + (smaller - larger).exp().ln_1p() }
}

fn make_heap<T: Float>(heap: &mut [Candidate<T>]) {
    (0..heap.len() / 2).rev().for_each(|position| sift_down(heap, position));
}

fn sift_down<T: Float>(heap: &mut [Candidate<T>], mut position: usize) {
    let moved = heap[position];
    while let Some(left) = heap.get(2 * position + 1) {
        let is_right = heap.get(2 * position + 2).is_some_and(|right| right.total < left.total);
        let child = 2 * position + 1 + usize::from(is_right);
        if heap[child].total >= moved.total {
            break;
        }
        (heap[position], position) = (heap[child], child);
    }
    heap[position] = moved;
}
