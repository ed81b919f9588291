//! Between numpy's arrays and tensors.
#![allow(
    unsafe_code,
    reason = "arrays of a type that is known only at run time need numpy's C interface"
)]

use std::ffi::{c_int, c_void};
use std::{ptr, slice};

use flexlite::{ElementType, Tensor, narrow};
use flexlite_bindings::{Interpreter, misuse};
use numpy::npyffi::{self, NPY_ARRAY_CARRAY, NpyTypes, PY_ARRAY_API};
use numpy::{PyArray1, PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PyBytes;
use pyo3::{intern, prelude::*, sync::PyOnceLock};

use crate::errors::accessing;

/// The type of the arrays that hold such elements.
pub fn dtype(py: Python<'_>, element: ElementType) -> PyResult<&Bound<'_, PyArrayDescr>> {
    use ElementType::*;
    static DTYPES: [PyOnceLock<Py<PyArrayDescr>>; ElementType::ALL.len()] =
        [const { PyOnceLock::new() }; _];
    let find = || match element {
        Bf16 | F8E4M3 | F8E5M2 => {
            PyArrayDescr::new(py, py.import("ml_dtypes")?.getattr(element.name())?)
        }
        I2 | I4 => PyArrayDescr::new(py, "int8"),
        U4 => PyArrayDescr::new(py, "uint8"),
        String => PyArrayDescr::new(py, "bytes"),
        Resource | Variant => PyArrayDescr::new(py, "object"),
        _ => PyArrayDescr::new(py, element.name()),
    };
    Ok(DTYPES[element as usize].get_or_try_init(py, || find().map(Bound::unbind))?.bind(py))
}

/// A value from the caller, of the type that its tensor has. Making one may run Python code, and
/// using one does not.
pub struct Given<'py> {
    array: Bound<'py, PyUntypedArray>,
    element: ElementType,
    strings: Vec<Text>,
}

#[derive(FromPyObject)]
enum Text {
    Bytes(PyBackedBytes),
    Str(PyBackedStr),
}

impl<'py> Given<'py> {
    pub fn new(value: &Bound<'py, PyAny>, element: ElementType, index: i32) -> PyResult<Self> {
        let (py, needed) = (value.py(), dtype(value.py(), element)?);
        let mut array = match value.cast::<PyUntypedArray>() {
            Ok(array) => array.clone(),
            Err(_) => numpy(py, "asarray", (value,)).map_err(|cause| {
                PyValueError::new_err(format!(
                    "tensor {index} cannot be set to that value: {cause}"
                ))
            })?,
        };
        let own = array.dtype();
        let refuse = || PyValueError::new_err(format!("tensor {index} takes {element}, not {own}"));
        if element == ElementType::String {
            let strings = b"OSUT".contains(&own.kind()).then(|| strings(&array).ok()).flatten();
            return Ok(Self { strings: strings.ok_or_else(refuse)?, array, element });
        }
        if !(own.is_equiv_to(needed) && array.is_c_contiguous()) {
            let native = own.call_method1("newbyteorder", ("=",)).map_err(|_| refuse())?;
            if !native.eq(needed)? {
                return Err(refuse());
            }
            array = numpy(py, "asarray", (array, needed, "C"))?;
        }
        if own.has_object() {
            Err(refuse())
        } else {
            Ok(Self { array, element, strings: Vec::new() })
        }
    }

    pub fn shape(&self) -> &[usize] {
        self.array.shape()
    }

    pub fn set(
        &self,
        interpreter: &mut Interpreter,
        subgraph: usize,
        index: i32,
    ) -> flexlite::Result<()> {
        if self.element == ElementType::String {
            let strings = self.strings.iter().map(|text| match text {
                Text::Bytes(bytes) => &bytes[..],
                Text::Str(text) => text.as_bytes(),
            });
            let value = Tensor::from_strings(self.shape(), strings, &interpreter.budget())?;
            return interpreter.set_input(subgraph, index, value);
        }
        let (packed, mut given) = (&mut Vec::new(), bytes(&self.array));
        if self.element.size() == 0 {
            // SAFETY: nothing changes an array while the GIL is held.
            *packed = narrow::pack(self.element, unsafe { &*given })?;
            given = &packed[..];
        }
        let target = interpreter.bytes_mut(subgraph, index, self.shape())?;
        if target.len() != given.len() {
            return Err(misuse!(
                "tensor {index} takes {} bytes, not {}",
                target.len(),
                given.len()
            ));
        }
        // SAFETY: both have this length. The array may be a view of the tensor itself.
        unsafe { ptr::copy(given.cast(), target.as_mut_ptr(), given.len()) };
        Ok(())
    }
}

fn numpy<'py>(
    py: Python<'py>,
    function: &str,
    arguments: impl pyo3::call::PyCallArgs<'py>,
) -> PyResult<Bound<'py, PyUntypedArray>> {
    Ok(py.import("numpy")?.call_method1(function, arguments)?.cast_into()?)
}

/// The bytes of an array, or none unless they lie in a row.
fn bytes(array: &Bound<PyUntypedArray>) -> *const [u8] {
    let len = if array.is_c_contiguous() { array.len() * array.dtype().itemsize() } else { 0 };
    // SAFETY: the pointer is to a live array.
    ptr::slice_from_raw_parts(
        unsafe { (*array.as_array_ptr()).fields.data }.cast_const().cast(),
        len,
    )
}

fn strings(array: &Bound<PyUntypedArray>) -> PyResult<Vec<Text>> {
    let py = array.py();
    // numpy takes zeros at the end for padding, but one encoded picture or message may end in them.
    if array.ndim() == 0 && array.dtype().kind() == b'S' && array.dtype().itemsize() > 1 {
        return Ok(vec![array.call_method0(intern!(py, "tobytes"))?.extract()?]);
    }
    array.call_method0(intern!(py, "ravel"))?.call_method0(intern!(py, "tolist"))?.extract()
}

/// A copy, which is a scalar if the tensor has no axes and holds numbers.
pub fn copy<'py>(py: Python<'py>, tensor: &Tensor) -> PyResult<Bound<'py, PyAny>> {
    let unpacked;
    let bytes = match tensor.element() {
        ElementType::String => {
            let strings = accessing(|| tensor.strings())?.iter();
            let objects = strings.map(|string| PyBytes::new(py, string).into_any().unbind());
            let row = PyArray1::from_iter(py, objects);
            return row.call_method1(intern!(py, "reshape"), (tensor.shape(),));
        }
        element @ (ElementType::Resource | ElementType::Variant) => {
            return Err(PyValueError::new_err(format!("a {element} has no form in numpy")));
        }
        element if element.size() == 0 => {
            unpacked = accessing(|| narrow::unpack(tensor))?;
            &unpacked
        }
        _ => tensor.bytes(),
    };
    // SAFETY: with no data, numpy allocates room for the shape, in a row. Nothing else has the array.
    unsafe {
        let array = new_array(py, tensor.element(), tensor.shape(), ptr::null_mut())?;
        let target = self::bytes(&array);
        slice::from_raw_parts_mut(target as *mut u8, target.len()).copy_from_slice(bytes);
        Bound::from_owned_ptr_or_err(py, PY_ARRAY_API.PyArray_Return(py, array.into_ptr().cast()))
    }
}

/// An array over a tensor's own bytes.
///
/// # Safety
/// `data` is those bytes, and they stay where they are for as long as `owner` lives.
pub unsafe fn view<'py>(
    owner: Bound<'py, PyAny>,
    (element, shape): (ElementType, &[usize]),
    data: *mut u8,
) -> PyResult<Bound<'py, PyAny>> {
    let py = owner.py();
    // SAFETY: the caller promises it, and the array keeps `owner`.
    unsafe {
        let array = new_array(py, element, shape, data.cast())?;
        match PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_array_ptr(), owner.into_ptr()) {
            0 => Ok(array.into_any()),
            _ => {
                Err(PyErr::take(py)
                    .unwrap_or_else(|| PyRuntimeError::new_err("numpy refused a view")))
            }
        }
    }
}

/// # Safety
/// `data` is null, or has the bytes for this type and shape.
unsafe fn new_array<'py>(
    py: Python<'py>,
    element: ElementType,
    shape: &[usize],
    data: *mut c_void,
) -> PyResult<Bound<'py, PyUntypedArray>> {
    let (dtype, flags) =
        (dtype(py, element)?.clone(), if data.is_null() { 0 } else { NPY_ARRAY_CARRAY });
    // SAFETY: numpy takes over the type, and only reads the sizes, which fit in an `isize`.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            dtype.into_dtype_ptr(),
            shape.len() as c_int,
            shape.as_ptr().cast_mut().cast(),
            ptr::null_mut(),
            data,
            flags,
            ptr::null_mut(),
        );
        Ok(Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked())
    }
}
