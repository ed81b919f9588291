//! A plugin's kernels: as registered, and as created for one node.

use std::ffi::{CString, c_void};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};

use flexlite_device::tensorflow::proto::{ArgDef, Value as AttrKind};
use flexlite_device::tensorflow::{Attribute, Operation};
use flexlite_runtime::{ElementType, Error, Pool, Result, ensure};

use crate::value::{Data, Type, Value};
use crate::{lock, offer::Found, proto::KernelDef, stream::PluginStream};

pub type Create = unsafe extern "C" fn(&mut Construction) -> *mut c_void;
pub type Destroy = unsafe extern "C" fn(*mut c_void);

#[derive(Clone, Copy)]
pub enum Entry {
    Plain(unsafe extern "C" fn(*mut c_void, *mut Compute)),
    /// It may return first, and is done when it says so.
    Deferred(unsafe extern "C" fn(*mut c_void, *mut Compute, *const Done)),
}

/// A `TF_KernelBuilder`, and what it registers.
pub struct Registration {
    pub definition: KernelDef,
    pub create: Option<Create>,
    pub compute: Option<Entry>,
    pub destroy: Option<Destroy>,
    /// Its name in profiles.
    pub label: OnceLock<String>,
}

impl Registration {
    /// Whether the op meets every type constraint. A label selects a kernel that no model can ask for.
    pub fn fits(&self, op: &Operation) -> bool {
        let meets = |name: &str, allowed: &[i32]| {
            let is_allowed =
                |value: &Attribute| matches!(value, Attribute::Type(it) if allowed.contains(&it.0));
            op.attributes().get(name).is_some_and(|value| match value {
                Attribute::List(items) => items.iter().all(is_allowed),
                value => is_allowed(value),
            })
        };
        self.definition.label.is_empty()
            && self.constraints().all(|(name, allowed)| meets(name, allowed))
    }

    pub fn constraints(&self) -> impl Iterator<Item = (&str, &[i32])> {
        self.definition.constraint.iter().filter_map(|constraint| {
            match constraint.allowed_values.as_ref()?.value.as_ref()? {
                AttrKind::List(list) => Some((&*constraint.name, &list.r#type[..])),
                _ => None,
            }
        })
    }
}

/// One of a kernel's inputs or outputs.
#[derive(Clone, Copy)]
pub struct Operand {
    pub of: Type,
    pub is_on_host: bool,
}

/// A `TF_OpKernelConstruction`.
pub struct Construction<'a> {
    pub op: &'a Operation,
    pub name: &'a CString,
    pub failure: Option<Error>,
}

/// A kernel that has read its node's attributes. Interpreters share it, as TensorFlow's steps do.
pub struct Kernel {
    pub name: CString,
    pub label: &'static str,
    pub file: &'static str,
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
    /// The name of each input argument, and the position and number of its tensors.
    pub arguments: Vec<(String, usize, usize)>,
    registration: &'static Registration,
    state: *mut c_void,
    /// Whether `create` left anything to destroy.
    is_made: bool,
}

// SAFETY: the ABI lets any threads compute with a kernel at once.
unsafe impl Send for Kernel {}
// SAFETY: as above.
unsafe impl Sync for Kernel {}

impl Kernel {
    pub fn new(found: Found, op: &Operation, name: &str, is_cpu: bool) -> Result<Self> {
        let ((registration, file), definition) = (found, op.definition());
        let on_host = &registration.definition.host_memory_arg;
        for name in on_host {
            let mut all = definition.input_arg.iter().chain(&definition.output_arg);
            let is_known = all.any(|argument| argument.name == *name);
            ensure!(
                is_known,
                "its kernel keeps {name} on the host, but the op has no such argument"
            );
        }
        let flatten = |arguments: &[ArgDef]| {
            let (mut operands, mut spans) = (Vec::new(), Vec::new());
            for argument in arguments {
                let types = op.argument_types(argument)?;
                spans.push((argument.name.clone(), operands.len(), types.len()));
                for number in types {
                    let of = Type::new(number)?;
                    let is_on_host = is_cpu
                        || of.element == ElementType::String
                        || on_host.contains(&argument.name);
                    operands.push(Operand { of, is_on_host });
                }
            }
            Ok::<_, Error>((operands, spans))
        };
        let ((inputs, arguments), (outputs, _)) =
            (flatten(&definition.input_arg)?, flatten(&definition.output_arg)?);
        let label = || format!("{} of {}", op.name(), file.rsplit('/').next().unwrap_or(file));
        let label = registration.label.get_or_init(label);
        let name = CString::new(name).unwrap_or_default();

        let mut node = Construction { op, name: &name, failure: None };
        // SAFETY: the plugin registered the function for this op.
        let state = registration.create.map(|create| unsafe { create(&mut node) });
        let (failure, state) = (node.failure, state.unwrap_or_default());
        let is_made = failure.is_none() || !state.is_null();
        let kernel =
            Self { name, label, file, inputs, outputs, arguments, registration, state, is_made };
        failure.map_or(Ok(kernel), Err)
    }

    /// Whether dropping it frees something that its queued work may use.
    pub fn has_state(&self) -> bool {
        self.registration.destroy.is_some()
    }

    pub fn compute(&self, context: &mut Compute) {
        match self.registration.compute {
            // SAFETY: the state is this kernel's own, and the context outlives the call.
            Some(Entry::Plain(compute)) => unsafe { compute(self.state, context) },
            Some(Entry::Deferred(compute)) => {
                let done = Arc::<Done>::default();
                // SAFETY: as above, since the context is left alone until the kernel is done.
                unsafe { compute(self.state, context, Arc::into_raw(done.clone())) };
                done.wait();
            }
            None => {}
        }
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        if let Some(destroy) = self.registration.destroy.filter(|_| self.is_made) {
            // SAFETY: the state is this kernel's own, and no queued work uses it.
            unsafe { destroy(self.state) };
        }
    }
}

/// A `TF_OpKernelContext`.
pub struct Compute<'a> {
    pub kernel: &'a Kernel,
    pub inputs: &'a mut [Value],
    pub outputs: &'a mut [Option<Value>],
    /// Temporaries, which queued work may use after the kernel has deleted its handles.
    pub temporaries: &'a mut Vec<Data>,
    /// None on the CPU.
    pub stream: Option<&'a mut PluginStream>,
    pub pool: &'a mut Pool,
    /// The launch's number, once a kernel has asked for it.
    pub step_id: &'a mut Option<i64>,
    pub failure: Option<Error>,
    /// The first request of the kernel's that failed.
    pub refusal: Option<Error>,
}

/// A `TF_AsyncOpKernelDoneCallback`, of which the kernel holds a counted reference.
#[derive(Default)]
pub struct Done(Mutex<bool>, Condvar);

impl Done {
    pub fn signal(&self) {
        *lock(&self.0) = true;
        self.1.notify_one();
    }

    fn wait(&self) {
        drop(
            self.1.wait_while(lock(&self.0), |done| !*done).unwrap_or_else(PoisonError::into_inner),
        );
    }
}
