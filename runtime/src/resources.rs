//! What resource handles name: variables, tables and anything else that ops share by reference.

use alloc::{boxed::Box, collections::BTreeMap, sync::Arc};
use core::any::{Any, TypeId};

use crate::{DynamicCall, ElementType, Result, Tensor, ensure, invalid};

/// Something that a handle can name.
pub trait Resource: Any + Send {
    /// What error messages call it, such as `variable`.
    const KIND: &'static str;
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
        let bytes = call.output_bytes(position, ElementType::Resource, shape)?;
        bytemuck::cast_slice_mut(bytes).fill(self.0);
        Ok(())
    }
}

/// The resources of one interpreter, which all its subgraphs and signatures share.
#[derive(Default)]
pub struct Resources {
    names: BTreeMap<(TypeId, Name), ResourceId>,
    values: BTreeMap<ResourceId, Box<dyn Any + Send>>,
    last_id: u32,
}

impl Resources {
    /// The resources that a running op can reach.
    pub fn of<'a>(call: &'a mut DynamicCall) -> &'a mut Self {
        call.invocation.session.shared()
    }

    /// The resource of this type and name, which `make` makes on first use.
    pub fn named<T: Resource>(&mut self, name: &Name, make: impl FnOnce() -> T) -> ResourceId {
        let key = (TypeId::of::<T>(), name.clone());
        if let Some(&id) = self.names.get(&key) {
            return id;
        }
        let id = self.add(make());
        self.names.insert(key, id);
        id
    }

    /// Adds a resource that only its handle names. It lasts until it is removed.
    pub fn add<T: Resource>(&mut self, resource: T) -> ResourceId {
        // Ids move on after a removal, so that an old handle finds nothing.
        self.last_id = self.last_id.wrapping_add(1);
        while self.last_id == 0 || self.values.contains_key(&ResourceId(self.last_id)) {
            self.last_id = self.last_id.wrapping_add(1);
        }
        self.values.insert(ResourceId(self.last_id), Box::new(resource));
        ResourceId(self.last_id)
    }

    /// The resource with this id, which must have this type.
    pub fn get<T: Resource>(&mut self, id: ResourceId) -> Result<&mut T> {
        let resource = self.values.get_mut(&id).and_then(|resource| resource.downcast_mut());
        resource.ok_or_else(|| invalid!("the handle names no {}", T::KIND))
    }

    /// Destroys a resource, and frees its name.
    pub fn remove(&mut self, id: ResourceId) -> Result<()> {
        ensure!(self.values.remove(&id).is_some(), "the handle names no resource");
        self.names.retain(|_, named| *named != id);
        Ok(())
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
        let (byte, letter) = (resources.named(&name, || 1u8), resources.named(&name, || 'a'));
        assert_eq!(resources.named(&name, || 2u8), byte);
        assert_eq!(resources.get(byte), Ok(&mut 1u8));
        assert_eq!(resources.get::<u8>(letter), Err(invalid!("the handle names no byte")));
    }

    #[test]
    fn an_old_handle_does_not_name_a_new_resource() {
        let (mut resources, name) = (Resources::default(), Name::Numbered(7));
        let old = resources.named(&name, || 1u8);
        resources.remove(old).unwrap();
        let new = resources.named(&name, || 2u8);
        assert!(resources.get::<u8>(old).is_err());
        assert_eq!(resources.get(new), Ok(&mut 2u8));
    }
}
