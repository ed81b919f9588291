//! Recognises the files that people mistake for TFLite models.

/// A kind of file that is not a TFLite model. Its message says what to do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Foreign {
    /// An ONNX or ONNX Runtime model.
    #[error("it looks like an ONNX model; convert it to TFLite first")]
    Onnx,
    /// The text that Git LFS leaves in place of a file.
    #[error("it is a Git LFS pointer; fetch the real file with `git lfs pull`")]
    GitLfsPointer,
    /// A web page.
    #[error("it is an HTML or XML page, perhaps saved by a failed download; fetch the raw file")]
    Html,
    /// A zip archive, such as a `.keras`, `.pt` or `.task` file.
    #[error(
        "it is a zip archive; unzip a MediaPipe .task bundle to get its models, and convert a \
         Keras or PyTorch file to TFLite first"
    )]
    Zip,
    /// An HDF5 file, as Keras saves.
    #[error("it is an HDF5 file, such as a Keras .h5 model; convert it to TFLite first")]
    Hdf5,
    /// A GGUF model.
    #[error("it is a GGUF model, for llama.cpp and its relatives")]
    Gguf,
    /// A TensorFlow SavedModel or GraphDef.
    #[error("it looks like a TensorFlow SavedModel or GraphDef; convert it to TFLite first")]
    TensorFlow,
    /// A gzip stream.
    #[error("it is compressed with gzip; unpack it first")]
    Gzip,
}

impl Foreign {
    /// The kind of file that starts with these bytes.
    pub(super) fn recognise(bytes: &[u8]) -> Option<Self> {
        let text = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii_start();
        Some(match bytes {
            _ if text.starts_with(b"version https://git-lfs") => Self::GitLfsPointer,
            _ if matches!(text, [b'<', b'!' | b'?' | b'a'..=b'z' | b'A'..=b'Z', ..]) => Self::Html,
            // MediaPipe pads its bundles with two bytes, to align the models inside.
            [b'P', b'K', 3, 4, ..] | [0, 0, b'P', b'K', 3, 4, ..] => Self::Zip,
            [0x89, b'H', b'D', b'F', ..] => Self::Hdf5,
            [b'G', b'G', b'U', b'F', ..] => Self::Gguf,
            [0x1f, 0x8b, ..] => Self::Gzip,
            [_, _, _, _, b'O', b'R', b'T', b'M', ..] => Self::Onnx,
            // Protocol buffers have no magic number. These two open with a version as field 1:
            // SavedModel's has always been 1, and ONNX has had 3 or more since its first release.
            [0x08, 1, 0x12, ..] => Self::TensorFlow,
            [0x08, 3..=0x7f, 0x12 | 0x1a | 0x22 | 0x28 | 0x32 | 0x3a | 0x42, ..] => Self::Onnx,
            // A GraphDef opens with a node, which opens with its name: both are field 1.
            [0x0a, 0..=0x7f, 0x0a, ..] | [0x0a, 0x80..=0xff, _, 0x0a, ..] => Self::TensorFlow,
            _ => return None,
        })
    }
}
