//! The base class of `flexlite.interpreter.Interpreter`. It has the methods that programs call for
//! each invoke, so that no Python code runs in them.

use std::ffi::CString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use flexlite::{ElementType, ModelFile};
use flexlite_bindings::{Description, Interpreter, Kind, Settings, Signature, Source};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyDict, PyTuple};

use crate::arrays::{self, Given};
use crate::errors::{accessing, running};
use crate::lock::{Guard, Lock};
use crate::{details, signals::Signals};

#[pyclass(frozen, subclass, module = "flexlite._native")]
#[derive(Default)]
pub struct Core {
    open: OnceLock<Open>,
    is_cancelled: AtomicBool,
    /// How many arrays point into tensors. While any does, no tensor may move.
    views: AtomicUsize,
}

struct Open {
    description: Arc<Description>,
    settings: Settings,
    timeout: Option<Duration>,
    interpreter: Lock<Interpreter>,
}

/// What an array that points into a tensor keeps alive.
#[pyclass(frozen, module = "flexlite._native")]
struct View(Py<Core>);

#[derive(FromPyObject)]
enum Location {
    Memory(PyBackedBytes),
    Path(PathBuf),
}

type Operands = Vec<(String, i32)>;

#[pymethods]
impl Core {
    /// A subclass's `__init__` may take any arguments.
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> Self {
        Self::default()
    }

    #[expect(clippy::too_many_arguments)]
    fn _open(
        &self,
        py: Python,
        model: Location,
        threads: Option<usize>,
        is_reference: bool,
        keeps_intermediates: bool,
        memory_limit: Option<usize>,
        folders: Vec<PathBuf>,
        device: Option<String>,
        plugins: Vec<PathBuf>,
        timeout: Option<Duration>,
    ) -> PyResult<()> {
        let settings = Settings {
            threads,
            is_reference,
            keeps_intermediates,
            memory_limit,
            folders,
            device,
            plugins,
        };
        let read = || {
            let file = match model {
                Location::Memory(bytes) => ModelFile::new(bytes),
                Location::Path(path) => ModelFile::read(path, &settings.options())?,
            };
            Ok((Arc::new(Description::new(&file.schema()?)?), Source::new(file)))
        };
        let (description, source) = py.detach(|| accessing(read))?;
        let interpreter = Lock::new(Interpreter::new(description.clone(), source));
        let open = Open { description, settings, timeout, interpreter };
        self.open
            .set(open)
            .map_err(|_| PyRuntimeError::new_err("the interpreter has a model already"))
    }

    /// Compiles the model if need be, and plans for the inputs' shapes.
    fn allocate_tensors(&self, py: Python) -> PyResult<()> {
        let interpreter = &mut *self.started(py)?;
        py.detach(|| running(|| interpreter.allocate(0)))
    }

    /// Copies a value into a tensor, whose type and shape it must have.
    fn set_tensor(&self, py: Python, tensor_index: i32, value: &Bound<PyAny>) -> PyResult<()> {
        let given = self.given(0, tensor_index, value)?;
        let interpreter = &mut *self.lock(py)?;
        accessing(|| given.set(interpreter, 0, tensor_index))
    }

    /// Runs the model, without the GIL.
    fn invoke(&self, py: Python) -> PyResult<()> {
        self.run(py, &mut *self.unviewed(py)?, 0)
    }

    /// A copy of a tensor's value.
    #[pyo3(signature = (tensor_index, subgraph_index = 0))]
    fn get_tensor<'py>(
        &self,
        py: Python<'py>,
        tensor_index: i32,
        subgraph_index: isize,
    ) -> PyResult<Bound<'py, PyAny>> {
        get(py, &mut *self.lock(py)?, subgraph_index as usize, tensor_index)
    }

    /// Clears the state of recurrent ops.
    fn reset_all_variables(&self, py: Python) -> PyResult<()> {
        self.unviewed(py).map(|mut interpreter| interpreter.reset_variables())
    }

    /// Ends the invoke that another thread has in progress, which raises `Cancelled`.
    fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// How many subgraphs the model has.
    fn num_subgraphs(&self) -> PyResult<usize> {
        Ok(self.open()?.description.subgraphs.len())
    }

    fn _resize(&self, py: Python, index: i32, shape: Vec<i32>, is_strict: bool) -> PyResult<()> {
        let interpreter = &mut *self.unviewed(py)?;
        running(|| interpreter.resize(0, index, &shape, is_strict))
    }

    fn _view<'py>(this: &Bound<'py, Self>, index: i32) -> PyResult<Bound<'py, PyAny>> {
        let (py, core) = (this.py(), this.get());
        let interpreter = &mut *core.lock(py)?;
        let value = accessing(|| interpreter.value(0, index))?;
        let (element, shape) = (value.element(), value.shape().to_vec());
        if element.size() == 0 || element == ElementType::Resource {
            return Err(PyValueError::new_err(format!(
                "{element} tensors have no view; use get_tensor"
            )));
        }
        if matches!(
            interpreter.description.tensor(0, index).map(|it| &it.kind),
            Ok(Kind::Constant(_))
        ) {
            let copy = arrays::copy(py, &value)?;
            return copy.call_method1("setflags", (false,)).map(|_| copy);
        }
        // With this second owner, the tensor would be copied away from earlier views.
        drop(value);
        let data = accessing(|| interpreter.bytes_mut(0, index, &shape))?.as_mut_ptr();
        core.views.fetch_add(1, Relaxed);
        let owner = Bound::new(py, View(this.clone().unbind()))?;
        #[expect(unsafe_code, reason = "numpy is given the tensor's memory")]
        // SAFETY: the owner keeps the interpreter, which moves no tensor while it counts a view.
        unsafe {
            arrays::view(owner.into_any(), (element, &shape), data)
        }
    }

    /// Resizes, sets, invokes and gets, with no other thread's call in between.
    fn _call<'py>(
        &self,
        py: Python<'py>,
        subgraph: usize,
        inputs: Vec<(i32, Bound<'py, PyAny>)>,
        outputs: Vec<i32>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let given =
            inputs.iter().map(|(index, value)| Ok((*index, self.given(subgraph, *index, value)?)));
        let given = given.collect::<PyResult<Vec<_>>>()?;
        let interpreter = &mut *self.started(py)?;
        running(|| {
            for (index, value) in &given {
                let dims = value.shape().iter().map(|&size| size.try_into().unwrap_or(-1));
                interpreter.resize(subgraph, *index, &Vec::from_iter(dims), false)?;
            }
            interpreter.apply_shapes(subgraph)
        })?;
        accessing(|| {
            given.iter().try_for_each(|(index, value)| value.set(interpreter, subgraph, *index))
        })?;
        self.run(py, interpreter, subgraph)?;
        outputs.into_iter().map(|index| get(py, interpreter, subgraph, index)).collect()
    }

    fn _get_tensor_details<'py>(
        &self,
        py: Python<'py>,
        tensor_index: i32,
        subgraph_index: usize,
    ) -> PyResult<Bound<'py, PyDict>> {
        details::tensor(py, &mut *self.lock(py)?, subgraph_index, tensor_index)
    }

    fn _get_ops_details<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        details::operators(py, &mut *self.lock(py)?)
    }

    /// The number of its tensors, and its inputs and outputs.
    fn _subgraph(&self, index: isize) -> PyResult<(usize, Vec<i32>, Vec<i32>)> {
        let description = &self.open()?.description;
        let subgraph = accessing(|| description.subgraph(index as usize))?;
        Ok((subgraph.tensors.len(), subgraph.inputs.clone(), subgraph.outputs.clone()))
    }

    fn _signatures(&self) -> PyResult<Vec<(String, usize, Operands, Operands)>> {
        let text = |name: &CString| name.to_string_lossy().into_owned();
        let named = |all: &[(CString, i32)]| all.iter().map(|it| (text(&it.0), it.1)).collect();
        let row =
            |it: &Signature| (text(&it.key), it.subgraph, named(&it.inputs), named(&it.outputs));
        Ok(self.open()?.description.signatures.iter().map(row).collect())
    }
}

impl Core {
    fn open(&self) -> PyResult<&Open> {
        self.open.get().ok_or_else(|| PyValueError::new_err("the interpreter has no model"))
    }

    fn lock(&self, py: Python) -> PyResult<Guard<'_, Interpreter>> {
        self.open()?.interpreter.take(py)
    }

    /// The interpreter, for work that may move tensors.
    fn unviewed(&self, py: Python) -> PyResult<Guard<'_, Interpreter>> {
        let interpreter = self.lock(py)?;
        if self.views.load(Relaxed) > 0 {
            return Err(PyRuntimeError::new_err(
                "an array from tensor() still points into the interpreter; \
                 keep the function that tensor() gives, and not its arrays or slices of them",
            ));
        }
        Ok(interpreter)
    }

    /// [`unviewed`](Self::unviewed), with the model compiled.
    fn started(&self, py: Python) -> PyResult<Guard<'_, Interpreter>> {
        let (Open { settings, timeout, .. }, mut guard) = (self.open()?, self.unviewed(py)?);
        let interpreter = &mut *guard;
        if interpreter.engine().is_none() {
            let start = || {
                let model = interpreter.source.file()?.compile(&settings.options())?;
                interpreter.start(&model).map(|engine| engine.set_timeout(*timeout))
            };
            py.detach(|| running(start))?;
        }
        Ok(guard)
    }

    fn given<'py>(
        &self,
        subgraph: usize,
        index: i32,
        value: &Bound<'py, PyAny>,
    ) -> PyResult<Given<'py>> {
        let description = &self.open()?.description;
        Given::new(value, accessing(|| description.tensor(subgraph, index))?.element, index)
    }

    fn run(&self, py: Python, interpreter: &mut Interpreter, subgraph: usize) -> PyResult<()> {
        self.is_cancelled.store(false, Relaxed);
        py.detach(|| {
            let signals = Signals::default();
            let goes_on = || !self.is_cancelled.load(Relaxed) && signals.poll();
            let result = running(|| interpreter.ready(subgraph)?.invoke_while(goes_on));
            signals.finish().and(result)
        })
    }
}

fn get<'py>(
    py: Python<'py>,
    interpreter: &mut Interpreter,
    subgraph: usize,
    index: i32,
) -> PyResult<Bound<'py, PyAny>> {
    match accessing(|| interpreter.live(subgraph, index))? {
        Some(value) => arrays::copy(py, value),
        None => arrays::copy(py, &accessing(|| interpreter.value(subgraph, index))?),
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.0.get().views.fetch_sub(1, Relaxed);
    }
}
