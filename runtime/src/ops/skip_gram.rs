//! Skip-grams of a sentence.

use crate::{Budget, CountedVec, DynamicCall, DynamicOp, Result, Tensor, ensure, invalid};

/// From one string, a vector of the runs of its words that leave out few in between.
pub struct SkipGram {
    /// The words in a run.
    pub size: usize,
    /// The most words left out between two neighbours of a run.
    pub max_skip: i32,
    /// Whether shorter runs count too. Each follows the runs that extend it.
    pub includes_shorter: bool,
}

impl DynamicOp for SkipGram {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let input = call.input(0)?;
        let sentence = input.strings()?.get(0).ok_or_else(|| invalid!("the input is empty"))?;
        let words = words(sentence, call.budget())?;
        let (mut text, mut spans) =
            (CountedVec::new(call.budget()), CountedVec::new(call.budget()));
        self.for_each_run(words.len(), call.budget(), |run| {
            call.invocation.check_cancelled()?;
            let start = text.len();
            for &word in run {
                text.extend_from_slice(words[word])?;
                text.push(b' ')?;
            }
            ensure!(text.len() <= i32::MAX as usize, "the skip-grams are too many for one tensor");
            spans.push(start..text.len() - 1)
        })?;
        let grams = spans.iter().map(|span| &text[span.clone()]);
        call.set_output(0, Tensor::from_strings(&[spans.len()], grams, call.budget())?)
    }

    fn is_pure(&self) -> bool {
        true
    }
}

impl SkipGram {
    /// Walks the runs of word positions depth first.
    fn for_each_run(
        &self,
        word_count: usize,
        budget: &Budget,
        mut emit: impl FnMut(&[usize]) -> Result<()>,
    ) -> Result<()> {
        if word_count < self.size {
            return Ok(());
        }
        let (mut run, mut next) = (budget.vec::<usize>(self.size)?, 0);
        loop {
            let missing = self.size - run.len();
            // Runs that cannot be completed are not started: there may be exponentially many.
            let needed = if self.includes_shorter { 1 } else { missing };
            let is_near = |&last: &usize| (next - last - 1) as i64 <= self.max_skip.into();
            if missing > 0 && next + needed <= word_count && run.last().is_none_or(is_near) {
                run.push(next);
                next += 1;
                continue;
            }
            let Some(&last) = run.last() else { return Ok(()) };
            if missing == 0 || self.includes_shorter {
                emit(&run)?;
            }
            run.pop();
            next = last + 1;
        }
    }
}

/// Splits as LiteRT does. A space at the very start separates nothing, and voids the word that it
/// is part of unless that is the last.
fn words<'a>(sentence: &'a [u8], budget: &Budget) -> Result<CountedVec<&'a [u8]>> {
    let is_space = |byte: u8| matches!(byte, b' ' | b'\t'..=b'\r');
    let (mut words, mut start) = (CountedVec::new(budget), 0);
    for end in (1..sentence.len()).filter(|&at| is_space(sentence[at])) {
        if !is_space(sentence[start]) {
            words.push(&sentence[start..end])?;
        }
        start = end + 1;
    }
    if start < sentence.len() {
        words.push(&sentence[start..])?;
    }
    Ok(words)
}
