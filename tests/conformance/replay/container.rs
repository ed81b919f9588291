//! Reads the files of cases. `container.py` writes them and describes their layout.

use std::path::{Path, PathBuf};
use std::{collections::BTreeSet, env, fmt, fs, sync::LazyLock};

use flexlite::{Budget, ElementType, Interpreter, Tensor};

use super::compare::Tolerance;

/// The stored cases. The fuzzers read them too, from a package further down.
fn stored() -> PathBuf {
    let above = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    above.map(|it| it.join("tests/conformance/cases")).find(|it| it.is_dir()).expect("no cases")
}

#[derive(Clone)]
pub struct Case {
    pub op: String,
    pub label: String,
    pub model: Vec<u8>,
    /// If the model must be refused, what the error must mention.
    pub refusal: Option<String>,
    pub invokes: Vec<Invoke>,
}

#[derive(Clone)]
pub struct Invoke {
    /// Empty for the main subgraph.
    pub signature: String,
    pub reset: bool,
    pub fails: bool,
    pub inputs: Vec<Tensor>,
    pub outputs: Vec<(Tensor, Tolerance)>,
}

impl Invoke {
    /// Does everything that comes before the invoke itself.
    pub fn set_up(&self, interpreter: &mut Interpreter) -> flexlite::Result<()> {
        match self.signature.as_str() {
            "" => interpreter.use_main()?,
            key => interpreter.use_signature(key)?,
        }
        if self.reset {
            interpreter.reset_state();
        }
        let mut inputs = self.inputs.iter().enumerate();
        inputs.try_for_each(|(position, input)| interpreter.set_input(position, input.clone()))
    }
}

/// Shows the op, the recipe, and the tensors of the main subgraph.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({})", self.op, self.label)?;
        let model = flexlite::runtime::model::Model::read(&self.model).ok();
        let main = model.and_then(|model| model.subgraphs().get(0)).unwrap_or_default();
        for tensor in main.tensors().iter().filter(|tensor| tensor.has_rank()).take(8) {
            let constant = if tensor.buffer() == 0 { "" } else { "const " };
            write!(f, " {constant}{}{:?}", tensor.r#type(), tensor.shape())?;
        }
        Ok(())
    }
}

/// The cases that the environment asks for; by default, all that are stored.
pub fn selected() -> &'static [Case] {
    static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
        let wants = |variable, name: &str| {
            env::var(variable).map_or(true, |list| list.split(',').any(|item| item == name))
        };
        let folder = env::var_os("CONFORMANCE_DIR").unwrap_or(stored().into());
        let mut cases = Vec::new();
        for path in files(Path::new(&folder)) {
            let family = path.file_stem().unwrap().to_string_lossy();
            if wants("CONFORMANCE_FAMILY", &family) {
                for (op, bytes) in ops(&path).iter().filter(|(op, _)| wants("CONFORMANCE_OP", op)) {
                    let mut reader = Reader(bytes);
                    while !reader.0.is_empty() {
                        cases.push(reader.case(op));
                    }
                }
            }
        }
        assert!(!cases.is_empty(), "no case in {folder:?} is selected");
        cases
    });
    &CASES
}

/// The ops that have cases in the stored set.
pub fn stored_ops() -> BTreeSet<String> {
    let ops = files(&stored()).into_iter().flat_map(|path| ops(&path));
    ops.filter(|(_, cases)| !cases.is_empty()).map(|(op, _)| op).collect()
}

fn files(folder: &Path) -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("{folder:?}: {error}"));
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "xz")).collect()
}

/// Each op of a file, with its cases still encoded.
fn ops(path: &Path) -> Vec<(String, Vec<u8>)> {
    let mut bytes = Vec::new();
    lzma_rs::xz_decompress(&mut fs::read(path).unwrap().as_slice(), &mut bytes)
        .unwrap_or_else(|error| panic!("{path:?}: {error}"));
    let (mut reader, mut ops) = (Reader(&bytes), Vec::new());
    while !reader.0.is_empty() {
        ops.push((reader.text(), reader.bytes().to_vec()));
    }
    ops
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, len: usize) -> &'a [u8] {
        self.0.split_off(..len).expect("a file of cases ends too soon")
    }

    fn number(&mut self) -> u32 {
        u32::from_le_bytes(self.take(4).try_into().unwrap())
    }

    fn bytes(&mut self) -> &'a [u8] {
        let len = self.number();
        self.take(len as usize)
    }

    fn text(&mut self) -> String {
        String::from_utf8_lossy(self.bytes()).into()
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.number()).map(|_| item(self)).collect()
    }

    fn tensor(&mut self) -> Tensor {
        let element = ElementType::from_code(self.number() as i32).unwrap();
        let shape = self.list(|reader| reader.number() as usize);
        Tensor::from_bytes(element, &shape, self.bytes(), &Budget::default()).unwrap()
    }

    fn tolerance(&mut self) -> Tolerance {
        let [relative, absolute, of_largest] =
            [(); 3].map(|()| f32::from_bits(self.number()).into());
        Tolerance { relative, absolute, of_largest }
    }

    fn invoke(&mut self) -> Invoke {
        Invoke {
            signature: self.text(),
            reset: self.number() != 0,
            fails: self.number() != 0,
            inputs: self.list(Self::tensor),
            outputs: self.list(|reader| (reader.tensor(), reader.tolerance())),
        }
    }

    fn case(&mut self, op: &str) -> Case {
        Case {
            op: op.into(),
            label: self.text(),
            model: self.bytes().into(),
            refusal: (self.number() != 0).then_some(self.text()),
            invokes: self.list(Self::invoke),
        }
    }
}
