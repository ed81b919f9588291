//! What a compiled model needs of a board.

use super::Form;
use crate::runtime::model;
use crate::{Error, ErrorKind, Result};

/// A model's share of a board's memory, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Needs {
    /// RAM for the arena. That of a plan is exact, and a heap is an estimate unless it was given.
    pub arena: usize,
    /// RAM to allow for the stack.
    pub stack: usize,
    /// Flash for the weights and the plan, or for the model file.
    pub data: usize,
    /// Flash to allow for code. Only linking tells the exact size.
    pub code: usize,
}

impl Needs {
    /// The allowances are above what `boards/run BOARD bench` measures for small models.
    pub(super) fn of(form: &Form) -> Self {
        match form {
            Form::Planned(image) => Self {
                arena: image.arena_size,
                stack: 4 << 10,
                data: image.size(),
                code: (56 + 4 * image.kernel_paths.len()) << 10,
            },
            Form::Loaded(loaded) => Self {
                arena: loaded.heap_size,
                stack: 16 << 10,
                data: loaded.file.len(),
                code: 1000 << 10,
            },
        }
    }

    /// A heap for a model whose packed weights and planned tensors take `buffers` bytes, with room
    /// for its graphs, its plans and the gaps between blocks.
    pub(super) fn heap(file: &model::Model, buffers: usize) -> usize {
        let graphs = file.subgraphs().iter();
        let items: usize = graphs.map(|it| it.tensors().len() + it.operators().len()).sum();
        let size = (buffers / 4).saturating_add(buffers).saturating_add(items * 600 + (16 << 10));
        size.checked_next_multiple_of(1 << 10).unwrap_or(size)
    }

    /// All its RAM.
    pub fn ram(self) -> usize {
        self.arena.saturating_add(self.stack)
    }

    /// All its flash.
    pub fn flash(self) -> usize {
        self.data.saturating_add(self.code)
    }

    /// Refuses too little RAM, or too little flash for the data alone.
    pub fn check(self, ram: usize, flash: usize) -> Result<()> {
        let Self { arena, stack, data, .. } = self;
        let cause = if self.ram() > ram {
            format!("it needs {arena} bytes of arena and {stack} of stack, and RAM has {ram}")
        } else if data > flash {
            format!("its data takes {data} bytes, and flash has {flash}")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::OutOfMemory, cause))
    }
}
