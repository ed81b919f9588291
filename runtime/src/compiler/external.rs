//! Weights that a model keeps in other files.

use alloc::collections::{BTreeMap, btree_map::Entry};
use core::{cell::RefCell, ops::Range};

use super::limits::Allowance;
use crate::model::{Model, schema};
use crate::{Result, SharedBytes, invalid};

/// Gives the contents of the file that a model calls by this name.
pub type ReadFile<'a> = dyn Fn(&str) -> Result<SharedBytes> + 'a;

/// A file, and a place in it.
pub(super) type Part = (SharedBytes, Range<usize>);

pub(super) struct ExternalBuffers<'m> {
    model: Model<'m>,
    read: &'m ReadFile<'m>,
    by_id: BTreeMap<u32, schema::ExternalBuffer<'m>>,
    files: RefCell<BTreeMap<&'m str, SharedBytes>>,
}

impl<'m> ExternalBuffers<'m> {
    pub fn new(model: Model<'m>, read: &'m ReadFile<'m>) -> Self {
        let mut by_id = BTreeMap::new();
        by_id.extend(model.external_buffers().iter().map(|buffer| (buffer.id(), buffer)));
        Self { model, read, by_id, files: RefCell::default() }
    }

    /// The file that holds a buffer, and where. The id 0 names none.
    pub fn find(&self, id: u32, allowance: &mut Allowance) -> Result<Option<Part>> {
        if id == 0 {
            return Ok(None);
        }
        let missing = || invalid!("no file is named for its external buffer, {id}");
        let buffer = self.by_id.get(&id).ok_or_else(missing)?;
        let group = self.model.external_buffer_groups().get(buffer.group() as usize);
        let name = group.ok_or_else(missing)?.name();
        let file = match self.files.borrow_mut().entry(name) {
            Entry::Occupied(file) => file.get().clone(),
            Entry::Vacant(place) => {
                let file = place.insert((self.read)(name)?);
                allowance.add_weights((**file).as_ref().len());
                file.clone()
            }
        };
        let (end, size) = (buffer.offset().saturating_add(buffer.length()), (*file).as_ref().len());
        match end <= size as u64 {
            true => Ok(Some((file, buffer.offset() as usize..end as usize))),
            false => Err(invalid!("its data ends at byte {end} of {name:?}, which has {size}")),
        }
    }
}
