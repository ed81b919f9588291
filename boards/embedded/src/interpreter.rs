//! Loads and runs a model on the board, in a fixed heap.

use alloc::{boxed::Box, sync::Arc};
use core::ptr::NonNull;

use flexlite_delegate::host::{Channel, Host};
use flexlite_runtime::{Element, ElementType, ErrorKind, Observer, Port, StepReport};
use flexlite_runtime::{Strings, Tensor, widen};

use crate::heap::{self, Heap};
use crate::loaded::Loaded;
use crate::{Error, Ops};

/// A model that was loaded at run time, with all that it allocates in the memory that it is given.
/// The firmware's global allocator must be an [`Allocator`](crate::Allocator).
///
/// If the heap runs out, the call fails with [`ErrorKind::OutOfMemory`]. The model may then be lost,
/// and every call fails until [`reset`](Self::reset) has loaded it again.
pub struct Interpreter<'a> {
    file: &'a [u8],
    ops: Ops,
    heap: Heap<'a>,
    /// It is never dropped, since the heap is all that it holds.
    loaded: Option<NonNull<Loaded>>,
}

// SAFETY: it is the only way to its heap, whose contents may be sent.
unsafe impl Send for Interpreter<'_> {}

impl<'a> Interpreter<'a> {
    /// Checks and compiles a `.tflite` file. Weights that are not packed stay in the file, if it
    /// starts at a multiple of 16 bytes.
    pub fn load(file: &'a [u8], ops: Ops, heap: &'a mut [u8]) -> Result<Self, Error> {
        let mut interpreter = Self { file, ops, heap: Heap::new(heap)?, loaded: None };
        interpreter.reset().map(|()| interpreter)
    }

    /// Empties the heap and loads the model again, with no state and with its stated shapes.
    pub fn reset(&mut self) -> Result<(), Error> {
        self.loaded = None;
        self.heap.clear();
        // SAFETY: only the heap's contents keep this, and they are not used once `self` is gone.
        let file: &'static [u8] = unsafe { &*core::ptr::from_ref(self.file) };
        let (ops, limit) = (self.ops, self.heap.size());
        let loaded =
            self.within_heap(|| Ok(Box::leak(Box::new(Loaded::new(file, ops, limit)?))))?;
        if self.heap.peak() == 0 {
            let cause = format_args!("the global allocator is not flexlite's `Allocator`");
            return Err(Error::new(ErrorKind::Usage, cause));
        }
        self.loaded = Some(loaded.into());
        Ok(())
    }

    /// Takes what the model prints, and gives it the seconds since 1970, until it is reset.
    /// Otherwise text is dropped and `Timestamp` fails. The clock must not allocate.
    pub fn set_host(
        &mut self,
        print: fn(Channel, &str),
        clock: Option<fn() -> f64>,
    ) -> Result<(), Error> {
        self.with_loaded(|loaded| {
            let printer =
                move |channel: Channel, text: &str| heap::outside(|| print(channel, text));
            *loaded.runner.session.shared() =
                Host { printer: Some(widen!(Arc::new(printer))), clock };
            Ok(())
        })
    }

    /// Makes inputs, outputs and invokes refer to this signature, or to the main subgraph if the
    /// key is empty. Signatures share variables.
    pub fn use_signature(&mut self, key: &str) -> Result<(), Error> {
        self.with_loaded(|loaded| loaded.use_signature(key))
    }

    /// The inputs, as the model states them.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = Operand<'_>> {
        self.loaded()
            .map_or(&[][..], |loaded| &loaded.runner.entry().inputs)
            .iter()
            .map(Operand::of)
    }

    /// The outputs, as the model states them.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = Operand<'_>> {
        self.loaded()
            .map_or(&[][..], |loaded| &loaded.runner.entry().outputs)
            .iter()
            .map(Operand::of)
    }

    /// Gives an input this shape. If it had another, it is filled with zeros.
    pub fn resize_input(&mut self, position: usize, shape: &[usize]) -> Result<(), Error> {
        self.with_loaded(|loaded| {
            let input = loaded.runner.input(loaded.input(position)?.position);
            if input.is_some_and(|input| input.shape() == shape) {
                return Ok(());
            }
            loaded.set_input(position, |port, budget| Tensor::zeros(port.element, shape, budget))
        })
    }

    /// An input's elements, to fill. They stay as they are from one invoke to the next.
    pub fn input_mut<T: Element>(&mut self, position: usize) -> Result<&mut [T], Error> {
        self.with_loaded(|loaded| loaded.input_mut(position)?.as_mut_slice())
    }

    /// An input's bytes, to fill.
    pub fn input_bytes_mut(&mut self, position: usize) -> Result<&mut [u8], Error> {
        self.with_loaded(|loaded| loaded.input_mut(position)?.bytes_mut())
    }

    /// Sets an input of any type and shape to a copy of bytes that are laid out as in a model file.
    pub fn set_bytes(
        &mut self,
        position: usize,
        shape: &[usize],
        bytes: &[u8],
    ) -> Result<(), Error> {
        self.with_loaded(|loaded| {
            loaded.set_input(position, |port, budget| {
                Tensor::from_bytes(port.element, shape, bytes, budget)
            })
        })
    }

    /// Sets an input of strings.
    pub fn set_strings(
        &mut self,
        position: usize,
        shape: &[usize],
        strings: &[&[u8]],
    ) -> Result<(), Error> {
        self.with_loaded(|loaded| {
            loaded.set_input(position, |_, budget| Tensor::from_strings(shape, strings, budget))
        })
    }

    /// Checks, plans and allocates for the inputs' shapes, which an invoke would otherwise do.
    pub fn prepare(&mut self) -> Result<(), Error> {
        self.with_loaded(Loaded::prepare)
    }

    /// Runs the model.
    pub fn invoke(&mut self) -> Result<(), Error> {
        self.with_loaded(|loaded| loaded.invoke(None))
    }

    /// Runs the model, and tells `finished` of each step after it has run.
    pub fn invoke_watched(&mut self, finished: &mut dyn FnMut(Step)) -> Result<(), Error> {
        self.with_loaded(|loaded| loaded.invoke(Some(&mut Watcher(finished))))
    }

    /// The elements of an output of the last invoke.
    pub fn output<T: Element>(&self, position: usize) -> Result<&[T], Error> {
        self.output_of(position, T::TYPE).map(|output| crate::slice(output.bytes()))
    }

    /// The strings of an output of the last invoke.
    pub fn output_strings(&self, position: usize) -> Result<Strings<'_>, Error> {
        Ok(self.output_of(position, ElementType::String)?.strings()?)
    }

    /// The bytes of an output of the last invoke.
    pub fn output_bytes(&self, position: usize) -> Result<&[u8], Error> {
        self.any_output(position).map(Tensor::bytes)
    }

    /// The shape of an output of the last invoke.
    pub fn output_shape(&self, position: usize) -> Result<&[usize], Error> {
        self.any_output(position).map(Tensor::shape)
    }

    /// The most bytes of heap that have been in use, with the gaps between blocks.
    pub fn peak_heap(&self) -> usize {
        self.heap.peak()
    }

    fn output_of(&self, position: usize, element: ElementType) -> Result<&Tensor, Error> {
        let output = self.any_output(position)?;
        if output.element() != element {
            let cause = format_args!("output {position} is {output}, not {element}");
            return Err(Error::new(ErrorKind::Usage, cause));
        }
        Ok(output)
    }

    fn any_output(&self, position: usize) -> Result<&Tensor, Error> {
        self.loaded()?.output(position).ok_or_else(|| {
            Error::new(ErrorKind::Usage, format_args!("no invoke has given an output {position}"))
        })
    }

    fn loaded(&self) -> Result<&Loaded, Error> {
        // SAFETY: it is in the heap, which changes only through `&mut self`.
        self.loaded.map(|loaded| unsafe { loaded.as_ref() }).ok_or_else(lost)
    }

    fn with_loaded<'s, T>(
        &'s mut self,
        work: impl FnOnce(&'s mut Loaded) -> flexlite_runtime::Result<T>,
    ) -> Result<T, Error> {
        // SAFETY: it is in the heap, which stays borrowed for as long as the result lasts.
        let loaded = unsafe { self.loaded.ok_or_else(lost)?.as_mut() };
        self.within_heap(|| work(loaded))
    }

    /// `T` may borrow from the heap, but must own none of it.
    fn within_heap<T>(
        &mut self,
        work: impl FnOnce() -> flexlite_runtime::Result<T>,
    ) -> Result<T, Error> {
        let (mut work, mut result) = (Some(work), None);
        let call = &mut || result = work.take().map(|work| work().map_err(Error::from));
        // SAFETY: an error is copied out before the call ends, and the firmware's callbacks run
        // outside the heap. If the call is abandoned, so is all that it could reach.
        unsafe { self.heap.run(call) }.inspect_err(|_| self.loaded = None)?;
        result.expect("the call has returned")
    }
}

fn lost() -> Error {
    Error::new(ErrorKind::OutOfMemory, format_args!("the model is not loaded; reset it"))
}

/// An input or an output, as the model states it.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    /// Its name in the signature, or else its tensor's name.
    pub name: &'a str,
    /// The type of its elements.
    pub element: ElementType,
    /// The sizes of its axes.
    pub shape: &'a [usize],
    /// Its scales, if it is quantised.
    pub scales: &'a [f32],
    /// As many zero points.
    pub zero_points: &'a [i32],
}

impl<'a> Operand<'a> {
    fn of(Port { name, element, shape, quantization, .. }: &'a Port) -> Self {
        let (scales, zero_points) = quantization
            .as_ref()
            .map(|it| (&it.scales[..], &it.zero_points[..]))
            .unwrap_or_default();
        Self { name, element: *element, shape, scales, zero_points }
    }
}

/// A step that has just run.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    /// The subgraph of the operator that it belongs to.
    pub subgraph: usize,
    /// That operator's index in the subgraph.
    pub node: usize,
    /// The op's name.
    pub op: &'a str,
    /// The path of its kernel; empty for an op that has none.
    pub kernel: &'static str,
    /// The shape of the operator's first output.
    pub shape: &'a [usize],
}

/// Lends out no counted handle, which the firmware could keep.
struct Watcher<'a>(&'a mut dyn FnMut(Step));

impl Observer for Watcher<'_> {
    fn finished(&mut self, &StepReport { origin, kernel, shape, .. }: &StepReport) {
        let (subgraph, node, op) = (origin.subgraph, origin.node, &*origin.op);
        heap::outside(|| self.0(Step { subgraph, node, op, kernel, shape }));
    }
}
