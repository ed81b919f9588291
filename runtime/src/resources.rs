//! What resource handles name: variables, tables and anything else that ops share by reference.

use alloc::{boxed::Box, collections::BTreeMap, sync::Arc, vec::Vec};
use core::any::{Any, TypeId};

use crate::{DynamicCall, ElementType, Lease, Pool, Result, Tensor, ensure, invalid};

/// Something that a handle can name.
pub trait Resource: Any + Send {
    /// What error messages call it, such as `variable`.
    const KIND: &'static str;
}

/// A resource that an op makes anew each time that it runs, and that lasts for one invoke.
pub trait Transient: Resource {
    /// Empties it, so that its memory can serve again.
    fn release(&mut self, pool: &mut Pool);
}

/// How the nodes of a model agree on one resource. Each type of resource has its own names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    /// TensorFlow's way.
    Shared {
        /// The group that it belongs to, which is usually empty.
        container: Arc<str>,
        /// Its name in that group.
        name: Arc<str>,
    },
    /// A number that the converter chose.
    Numbered(i32),
    /// The one node that uses it.
    Private {
        /// The subgraph's index.
        subgraph: usize,
        /// The operator's index in the subgraph.
        node: usize,
    },
}

/// What each element of a resource tensor holds. No resource has the id 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ResourceId(u32);

impl ResourceId {
    /// The id in a resource tensor.
    pub fn of(handle: &Tensor) -> Result<Self> {
        let bytes = handle.bytes().first_chunk();
        let bytes = bytes.filter(|_| handle.element() == ElementType::Resource);
        let bytes = bytes.ok_or_else(|| invalid!("expected a resource handle, not {handle}"))?;
        Ok(Self(u32::from_ne_bytes(*bytes)))
    }

    /// Sets an output to a handle. TensorFlow gives some handles a shape other than a scalar's.
    pub fn output(self, call: &mut DynamicCall, position: usize, shape: &[usize]) -> Result<()> {
        let handle = self.handle(shape, call.pool())?;
        call.set_output(position, handle)
    }

    /// A handle of this shape.
    pub fn handle(self, shape: &[usize], pool: &mut Pool) -> Result<Tensor> {
        let mut handle = pool.take(ElementType::Resource, shape)?;
        bytemuck::cast_slice_mut(handle.bytes_mut()?).fill(self.0);
        Ok(handle)
    }
}

/// The resources of one interpreter, which all its subgraphs and signatures share.
#[derive(Default)]
pub struct Resources {
    names: BTreeMap<(TypeId, Name), ResourceId>,
    values: BTreeMap<ResourceId, Entry>,
    /// Transient resources that have been released.
    spare: Vec<Entry>,
    has_transient: bool,
    last_id: u32,
}

struct Entry {
    value: Box<dyn Any + Send>,
    /// For a transient resource, how to release it.
    release: Option<Release>,
    /// A loop can make any number of resources.
    _cost: Lease,
}

type Release = fn(&mut dyn Any, &mut Pool);

impl Resources {
    /// The resource of this type and name, which `make` makes on first use.
    pub fn named<T: Resource>(
        &mut self,
        name: &Name,
        pool: &Pool,
        make: impl FnOnce() -> T,
    ) -> Result<ResourceId> {
        let key = (TypeId::of::<T>(), name.clone());
        if let Some(&id) = self.names.get(&key) {
            return Ok(id);
        }
        let id = self.insert(Entry::new(Box::new(make()), None, pool)?);
        self.names.insert(key, id);
        Ok(id)
    }

    /// Adds a resource that lasts until the invoke ends: a released one, or else what `make` gives.
    pub fn add_transient<T: Transient>(
        &mut self,
        pool: &Pool,
        make: impl FnOnce() -> T,
    ) -> Result<(ResourceId, &mut T)> {
        let entry = match self.spare.iter().position(|entry| entry.value.is::<T>()) {
            Some(position) => self.spare.remove(position),
            None => {
                let release: Release = |value, pool| {
                    value.downcast_mut::<T>().into_iter().for_each(|value| value.release(pool))
                };
                Entry::new(Box::new(make()), Some(release), pool)?
            }
        };
        self.has_transient = true;
        let id = self.insert(entry);
        Ok((id, self.get(id)?))
    }

    fn insert(&mut self, entry: Entry) -> ResourceId {
        // Ids move on after a removal, so that an old handle finds nothing.
        self.last_id = self.last_id.wrapping_add(1);
        while self.last_id == 0 || self.values.contains_key(&ResourceId(self.last_id)) {
            self.last_id = self.last_id.wrapping_add(1);
        }
        self.values.insert(ResourceId(self.last_id), entry);
        ResourceId(self.last_id)
    }

    /// The resource with this id, which must have this type.
    pub fn get<T: Resource>(&mut self, id: ResourceId) -> Result<&mut T> {
        let resource = self.values.get_mut(&id).and_then(|entry| entry.value.downcast_mut());
        resource.ok_or_else(|| invalid!("the handle names no {}", T::KIND))
    }

    /// Destroys a resource, and frees its name.
    pub fn remove(&mut self, id: ResourceId, pool: &mut Pool) -> Result<()> {
        let entry = self.values.remove(&id);
        ensure!(entry.is_some(), "the handle names no resource");
        self.names.retain(|_, named| *named != id);
        entry.into_iter().for_each(|entry| entry.retire(&mut self.spare, pool));
        Ok(())
    }

    pub(crate) fn remove_transient(&mut self, pool: &mut Pool) {
        if core::mem::take(&mut self.has_transient) {
            let ended = self.values.extract_if(.., |_, entry| entry.release.is_some());
            ended.for_each(|(_, entry)| entry.retire(&mut self.spare, pool));
        }
    }
}

impl Entry {
    fn new(value: Box<dyn Any + Send>, release: Option<Release>, pool: &Pool) -> Result<Self> {
        // The nodes of a map may be half empty.
        let in_maps = 2 * (size_of::<Self>() + size_of::<(TypeId, Name)>());
        let mut cost = Lease::new(pool.budget());
        cost.resize((size_of_val(&*value) + in_maps) as u64)?;
        Ok(Self { value, release, _cost: cost })
    }

    fn retire(mut self, spare: &mut Vec<Self>, pool: &mut Pool) {
        const MOST_SPARE: usize = 64;
        if let Some(release) = self.release.filter(|_| spare.len() < MOST_SPARE) {
            release(&mut *self.value, pool);
            spare.push(self);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Resource for u8 {
        const KIND: &'static str = "byte";
    }

    impl Resource for char {
        const KIND: &'static str = "letter";
    }

    #[test]
    fn a_name_means_one_resource_of_each_type() {
        let (mut resources, name) = (Resources::default(), Name::Numbered(7));
        let pool = &Pool::new(Default::default());
        let byte = resources.named(&name, pool, || 1u8).unwrap();
        let letter = resources.named(&name, pool, || 'a').unwrap();
        assert_eq!(resources.named(&name, pool, || 2u8), Ok(byte));
        assert_eq!(resources.get(byte), Ok(&mut 1u8));
        assert_eq!(resources.get::<u8>(letter), Err(invalid!("the handle names no byte")));
    }

    #[test]
    fn an_old_handle_does_not_name_a_new_resource() {
        let (mut resources, name) = (Resources::default(), Name::Numbered(7));
        let pool = &mut Pool::new(Default::default());
        let old = resources.named(&name, pool, || 1u8).unwrap();
        resources.remove(old, pool).unwrap();
        let new = resources.named(&name, pool, || 2u8).unwrap();
        assert!(resources.get::<u8>(old).is_err());
        assert_eq!(resources.get(new), Ok(&mut 2u8));
    }

    #[test]
    fn resources_count_against_the_budget() {
        let (mut resources, pool) = (Resources::default(), &Pool::new(crate::Budget::new(1 << 16)));
        let mut made =
            (0..1000).map(|number| resources.named(&Name::Numbered(number), pool, || 0u8));
        assert_eq!(made.find_map(Result::err).unwrap().kind(), crate::ErrorKind::OutOfMemory);
    }
}
