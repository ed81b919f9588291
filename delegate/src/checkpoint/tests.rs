use alloc::{string::ToString, vec};
use core::ops::ControlFlow;
use std::{fs, path::PathBuf};

use flexlite_runtime::kernels::Cpu;
use flexlite_runtime::{Budget, Session};

use super::bundle::{Bundle, Prefix};
use super::publish::Publication;
use super::slice_table::SliceTables;
use super::table::{Table, TableWriter};
use super::*;
use crate::files::{FileAccess, Naming, Permit};

struct Folder {
    folder: tempfile::TempDir,
    access: FileAccess,
    budget: Budget,
}

impl Folder {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let access = FileAccess::under(&[folder.path().into()]).unwrap();
        Self { folder, access, budget: Budget::new(1 << 22) }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn permit(&self, name: &str) -> Permit {
        self.access.permit(self.path(name).to_str().unwrap().as_bytes(), Naming::Exact).unwrap()
    }

    fn prefix<'a>(&'a self, path: &'a std::path::Path) -> Prefix<'a> {
        Prefix { access: &self.access, path: path.to_str().unwrap().as_bytes() }
    }

    fn restore(&self, reader: &dyn Reader, name: &str, element: ElementType) -> Result<Tensor> {
        let session = &mut Session::new(self.budget.clone());
        let request = Request { name: name.as_bytes(), spec: b"", element };
        restore(reader, &request, &mut Invocation::new(session, Cpu::REFERENCE))
    }

    fn numbers(&self, values: &[i32]) -> Tensor {
        Tensor::from_slice(&[values.len()], values, &self.budget).unwrap()
    }

    /// Stages a bundle in which `w` has these values: saved at once, or merged from one of each.
    fn stage(&self, values: &[i32], merges: bool) -> Publication {
        let (path, whole) = (self.path("model"), self.numbers(values));
        if !merges {
            return Publication::of_items(
                self.prefix(&path),
                &[item("w", "", &whole)],
                &self.budget,
            )
            .unwrap();
        }
        let paths =
            Vec::from_iter((0..values.len()).map(|part| self.path(&std::format!("parts/{part}"))));
        let part = |(position, path): (usize, _)| {
            let (spec, value) = (
                std::format!("{} {position},1", values.len()),
                self.numbers(&values[position..][..1]),
            );
            let prefix = self.prefix(PathBuf::as_path(path));
            save_bundle(prefix, &[item("w", &spec, &value)], &self.budget).unwrap();
            Bundle::open(prefix, &self.budget).unwrap()
        };
        let bundles = Vec::from_iter(paths.iter().enumerate().map(part));
        Publication::of_bundles(self.prefix(&path), &bundles, &self.budget).unwrap()
    }

    fn saved(&self) -> Vec<i32> {
        let path = self.path("model");
        let bundle = Bundle::open(self.prefix(&path), &self.budget).unwrap();
        self.restore(&bundle, "w", ElementType::I32).unwrap().as_slice().unwrap().to_vec()
    }

    fn file_count(&self) -> usize {
        fs::read_dir(&self.folder)
            .unwrap()
            .filter(|entry| entry.as_ref().unwrap().path().is_file())
            .count()
    }
}

fn item<'a>(name: &'a str, spec: &'a str, value: &'a Tensor) -> Item<'a> {
    Item { name: name.as_bytes(), spec: spec.as_bytes(), dtype: value.element().into(), value }
}

#[test]
fn a_crash_after_any_step_leaves_a_whole_bundle() {
    let (old, new, newest) = ([1, 2], [30, 40], [500, 600]);
    for (merged_before, merges) in [(false, false), (false, true), (true, false), (true, true)] {
        for done in 0..=6 {
            let folder = Folder::new();
            folder.stage(&old, merged_before).carry_out().unwrap();
            let steps = folder.stage(&new, merges).steps;
            let is_finished = done >= steps.len();
            steps.into_iter().take(done).for_each(|step| step.commit().unwrap());
            let found = folder.saved();
            assert!(found == new || found == old && !is_finished, "{found:?} after {done} steps");

            // Nor does what the crash left behind make the next save unsafe.
            for step in folder.stage(&newest, merges).steps {
                step.commit().unwrap();
                assert!([&found[..], &newest].contains(&&folder.saved()[..]));
            }
        }
    }
}

#[test]
fn a_finished_save_leaves_only_its_own_files() {
    let folder = Folder::new();
    for merges in [false, false, true, true, false] {
        folder.stage(&[1, 2, 3], merges).carry_out().unwrap();
        assert_eq!(
            (folder.saved(), folder.file_count()),
            (vec![1, 2, 3], if merges { 4 } else { 2 })
        );
    }
}

/// Damage that has the right checksums, and so reaches the code behind them.
#[test]
fn any_changed_record_gives_an_error_or_a_tensor() {
    let folder = Folder::new();
    let (budget, path) = (&folder.budget, folder.path("model"));
    let (low, high) = (folder.numbers(&[-1, 300]), folder.numbers(&[7]));
    let text = Tensor::from_strings(&[1, 2], ["a", "bc"], budget).unwrap();
    let items = [
        item("w", "3 0,2", &low),
        item("w", "3 2,1", &high),
        item("t", "2 2 0,1:-", &text),
        item("t", "2 2 1,1:-", &text),
    ];
    slice_table::save(&folder.permit("old"), &items, budget).unwrap();
    save_bundle(folder.prefix(&path), &items, budget).unwrap();

    for name in ["old", "model.index"] {
        let read = || {
            let reader: &dyn Reader = match name {
                "old" => &SliceTables::open(vec![folder.permit(name)], budget)?,
                _ => &Bundle::open(folder.prefix(&path), budget)?,
            };
            let strings = folder.restore(reader, "t", ElementType::String);
            folder
                .restore(reader, "w", ElementType::I32)
                .and_then(|numbers| Ok((numbers, strings?)))
        };
        let (numbers, strings) = read().unwrap();
        assert_eq!(numbers.as_slice::<i32>().unwrap(), [-1, 300, 7]);
        assert_eq!(strings.strings().unwrap().joined(), b"abcabc");

        let (mut records, mut refused) = (Vec::new(), 0);
        let keep = &mut |key: &[u8], value: &[u8]| {
            records.push((key.to_vec(), value.to_vec()));
            Ok(ControlFlow::Continue(()))
        };
        Table::open(folder.permit(name), budget).unwrap().scan(b"", keep).unwrap();
        for (record, position) in (0..records.len())
            .flat_map(|record| (0..records[record].1.len()).map(move |at| (record, at)))
        {
            for change in [
                &[0][..],
                &[1],
                &[0x7f],
                &[0x80],
                b"\xff\xff\xff\xff\x07",
                b"\xff\xff\xff\xff\xff\xff\xff\xff\x7f",
            ] {
                let (mut records, mut file) = (records.clone(), Vec::new());
                records[record].1.splice(position..=position, change.iter().copied());
                let mut table = TableWriter::new(&mut file);
                records.iter().for_each(|(key, value)| table.add(key, &[value]).unwrap());
                table.finish().unwrap();
                fs::write(folder.path(name), file).unwrap();
                refused += usize::from(read().is_err());
            }
        }
        assert!(refused > 100, "{refused}");
    }
}

#[test]
fn slices_must_cover_what_is_asked_for_once() {
    let folder = Folder::new();
    let (pair, one) = (folder.numbers(&[1, 2]), folder.numbers(&[3]));
    for (spec, cause) in [("3 1,1", "slices overlap"), ("4 3,1", "lack part")] {
        let first = std::format!("{} 0,2", &spec[..1]);
        slice_table::save(
            &folder.permit("old"),
            &[item("w", &first, &pair), item("w", spec, &one)],
            &folder.budget,
        )
        .unwrap();
        let reader = SliceTables::open(vec![folder.permit("old")], &folder.budget).unwrap();
        let message = folder.restore(&reader, "w", ElementType::I32).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn compressed_blocks_are_read() {
    let block = |key: &[u8], value: &[u8]| {
        let plain =
            [&[0, key.len() as u8, value.len() as u8], key, value, &[0, 0, 0, 0, 1, 0, 0, 0]]
                .concat();
        let packed = [snap::raw::Encoder::new().compress_vec(&plain).unwrap(), vec![1]].concat();
        [&packed[..], &wire::checksum([&packed[..]]).to_le_bytes()].concat()
    };
    let data = block(b"key", &[7; 100]);
    let index = block(b"l", &[0, data.len() as u8 - 5]);
    let handles = [0, 0, data.len() as u8, index.len() as u8 - 5];
    let (folder, magic) = (Folder::new(), b"\x57\xfb\x80\x8b\x24\x75\x47\xdb");
    fs::write(folder.path("old"), [&data[..], &index, &handles, &[0; 36], magic].concat()).unwrap();
    let table = Table::open(folder.permit("old"), &folder.budget).unwrap();
    assert_eq!(table.get(b"key", |value| Ok(value.to_vec())), Ok(Some(vec![7; 100])));
}
