//! The files, such as labels, in the zip archive that a model with metadata ends with.

use rawzip::{CompressionMethod, ZipArchive, ZipVerification};

use crate::{Error, ErrorKind, ModelFile, Result};

/// Far above any label list or vocabulary, and far below what a crafted archive can unpack to.
const MAX_UNPACKED_BYTES: usize = 64 << 20;

impl ModelFile {
    /// The contents of a file that is packed into it, such as `labels.txt`.
    pub fn associated_file(&self, name: &str) -> Result<Vec<u8>> {
        unpack(self.bytes(), name)
            .map_err(|error| self.blame(error.within(format_args!("packed file {name:?}"))))
    }
}

fn unpack(model_file: &[u8], name: &str) -> Result<Vec<u8>> {
    let invalid = |message| Error::new(ErrorKind::Invalid, message);
    let damaged = |_| invalid("the model's zip archive is missing, truncated or damaged");
    let archive = ZipArchive::from_slice(model_file).map_err(damaged)?;
    let mut records = archive.entries();
    while let Some(record) = records.next_entry().map_err(damaged)? {
        if record.file_path().as_ref() != name.as_bytes() {
            continue;
        }
        let entry = archive.get_entry(record.wayfinder()).map_err(damaged)?;
        let contents = match record.compression_method() {
            CompressionMethod::STORE => entry.data().to_vec(),
            CompressionMethod::DEFLATE => {
                miniz_oxide::inflate::decompress_to_vec_with_limit(entry.data(), MAX_UNPACKED_BYTES)
                    .map_err(|_| invalid("it is damaged, or unpacks to over 64 MiB"))?
            }
            _ => return Err(Error::new(ErrorKind::Unsupported, "only deflate can be unpacked")),
        };
        let uncompressed_size = contents.len() as u64;
        let found = ZipVerification { crc: rawzip::crc32(&contents), uncompressed_size };
        entry.claim_verifier().valid(found).map_err(damaged)?;
        return Ok(contents);
    }
    Err(Error::new(ErrorKind::Usage, "it is not in the model's zip archive"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEMO: &[u8] = include_bytes!("../examples/demo/model.tflite");

    fn associated_file(file: &[u8], name: &str) -> Result<Vec<u8>> {
        ModelFile::new(file.to_vec()).associated_file(name)
    }

    #[test]
    fn files_are_found_stored_or_deflated() {
        assert!(associated_file(DEMO, "labels.txt").unwrap().starts_with(b"circle\ncross\n"));
        // An archive that was made apart and then appended counts offsets from its own start.
        let appended = [&DEMO[..1000], include_bytes!("../tests/data/deflated.zip")].concat();
        assert_eq!(associated_file(&appended, "labels.txt").unwrap(), b"cat\n".repeat(50));
    }

    #[test]
    fn faults_are_named() {
        let mut altered = DEMO.to_vec();
        altered[DEMO.windows(6).rposition(|bytes| bytes == b"circle").unwrap()] = b'C';
        let cases = [
            (DEMO, "other.txt", "not in the model's zip"),
            (&DEMO[..DEMO.len() - 30], "labels.txt", "truncated"),
            (&altered, "labels.txt", "damaged"),
        ];
        for (file, name, expected) in cases {
            let message = associated_file(file, name).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
