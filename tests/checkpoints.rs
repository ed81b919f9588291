//! Checkpoints that TensorFlow wrote (`tools/check_checkpoints.py --store`), and ours beside them.
#![cfg(feature = "files")]

use std::{fs, path::Path};

use flexlite::eager::{Context, Handle};
use flexlite::{ElementType, ErrorKind, Options, Result};

const STORED: &str = "tests/data/checkpoints";
const WORDS: [&[u8]; 3] = [b"edge", b"", b"\xff\0"];

fn context() -> Context {
    Context::new(&Options::default().threads(1).memory_limit(1 << 20)).unwrap()
}

fn grid() -> Vec<f32> {
    (0..200).map(|value| value as f32).collect()
}

fn name(context: &Context, path: &Path) -> Result<Handle> {
    context.strings(&[], &[path.to_str().unwrap()])
}

/// Restores everything, and a slice that spans both stored ones.
fn verify(context: &mut Context, path: &Path) -> Result<()> {
    use ElementType::{F32, I64, String};
    let names = context.strings(&[4], &["grid", "grid", "steps", "words"])?;
    let slices = context.strings(&[4], &["", "100 2 68,4:1,1", "", ""])?;
    let (path, types) = (name(context, path)?, [F32, F32, I64, String].into());
    let found = context.execute("RestoreV2", &[&path, &names, &slices], &[("dtypes", types)])?;
    assert_eq!(format!("{found:?}"), "[float32[100, 2], float32[4, 1], int64[], string[3]]");
    assert_eq!(context.read(&found[0])?.as_slice::<f32>()?, grid());
    assert_eq!(context.read(&found[1])?.as_slice::<f32>()?, [137.0, 139.0, 141.0, 143.0]);
    assert_eq!(context.read(&found[2])?.scalar::<i64>()?, -3);
    assert!(context.read(&found[3])?.strings()?.iter().eq(WORDS));
    Ok(())
}

fn save(context: &mut Context, op: &str, path: &Path) -> Result<()> {
    let inputs = [
        name(context, path)?,
        context.strings(&[4], &["grid", "grid", "steps", "words"])?,
        context.strings(&[4], &["100 2 0,70:-", "100 2 70,30:-", "", ""])?,
        context.tensor(&[70, 2], &grid()[..140])?,
        context.tensor(&[30, 2], &grid()[140..])?,
        context.scalar(-3i64)?,
        context.strings(&[3], &WORDS)?,
    ];
    context.execute(op, &inputs.each_ref(), &[]).map(drop)
}

#[test]
fn both_formats_are_read_and_written() -> Result<()> {
    let (context, folder) = (&mut context(), tempfile::tempdir().unwrap());
    for (op, name) in [("SaveSlices", "table"), ("SaveV2", "bundle")] {
        verify(context, &Path::new(STORED).join(name))?;
        save(context, op, &folder.path().join(name))?;
        verify(context, &folder.path().join(name))?;
    }
    let data = |folder: &Path| fs::read(folder.join("bundle.data-00000-of-00001")).unwrap();
    assert_eq!(data(folder.path()), data(Path::new(STORED)));
    Ok(())
}

#[test]
fn a_damaged_file_never_gives_wrong_values() {
    let (context, folder) = (&mut context(), tempfile::tempdir().unwrap());
    for file in ["table", "bundle.data-00000-of-00001", "bundle.index"] {
        fs::copy(Path::new(STORED).join(file), folder.path().join(file)).unwrap();
    }
    for file in ["table", "bundle.data-00000-of-00001", "bundle.index"] {
        let (path, mut refused) = (folder.path().join(file), 0);
        let whole = fs::read(&path).unwrap();
        let positions = (0..whole.len()).step_by(3);
        for position in positions.clone() {
            let mut changed = whole.clone();
            changed[position] ^= 0x81;
            for contents in [&changed[..], &whole[..position]] {
                fs::write(&path, contents).unwrap();
                let kind =
                    verify(context, &path.with_extension("")).err().map(|error| error.kind());
                assert!(matches!(kind, None | Some(ErrorKind::Invalid)), "{kind:?}");
                refused += usize::from(kind.is_some());
            }
        }
        // Nothing reads the padding of a table's footer, or its empty block of metadata.
        assert!(refused + 22 >= 2 * positions.len(), "{file}");
        fs::write(&path, whole).unwrap();
    }
}
