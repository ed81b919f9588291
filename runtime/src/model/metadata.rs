//! The `TFLITE_METADATA` entry, which says how to prepare a model's inputs and name its outputs.
//!
//! Files that it mentions, such as labels, are in a zip archive appended to the model. Tokenizers
//! and score calibration are not described here; their tables are skipped.

use super::macros::{enumeration, table, union};
use super::{Model, ModelError, Vector, verify};

enumeration! { AssociatedFileType: i8 {
    UNKNOWN = 0, DESCRIPTIONS = 1, TENSOR_AXIS_LABELS = 2, TENSOR_VALUE_LABELS = 3,
    TENSOR_AXIS_SCORE_CALIBRATION = 4, VOCABULARY = 5, SCANN_INDEX_FILE = 6,
} }
enumeration! { ColorSpaceType: i8 { UNKNOWN = 0, RGB = 1, GRAYSCALE = 2 } }
union! { ContentProperties { ImageProperties = 2, AudioProperties = 4 } }
union! { ProcessUnitOptions { NormalizationOptions = 1 } }

table! { AssociatedFile {
    0 name: &'a str, 1 description: &'a str, 2 r#type: AssociatedFileType, 3 locale: &'a str,
} }
table! { ImageProperties { 0 color_space: ColorSpaceType } }
table! { AudioProperties { 0 sample_rate: u32, 1 channels: u32 } }
table! { Content {
    0 content_properties_type: ContentProperties,
} unions { 1 content_properties: ContentProperties } }
table! { NormalizationOptions { 0 mean: Vector<'a, f32>, 1 std: Vector<'a, f32> } }
table! { ProcessUnit {
    0 options_type: ProcessUnitOptions,
} unions { 1 options: ProcessUnitOptions } }
table! { TensorMetadata {
    0 name: &'a str, 1 description: &'a str, 2 dimension_names: Vector<'a, &'a str>,
    3 content: Option<Content<'a>>, 4 process_units: Vector<'a, ProcessUnit<'a>>,
    6 associated_files: Vector<'a, AssociatedFile<'a>>,
} }
table! { SubGraphMetadata {
    0 name: &'a str, 1 description: &'a str,
    2 input_tensor_metadata: Vector<'a, TensorMetadata<'a>>,
    3 output_tensor_metadata: Vector<'a, TensorMetadata<'a>>,
    4 associated_files: Vector<'a, AssociatedFile<'a>>,
} }
table! { ModelMetadata {
    0 name: &'a str, 1 description: &'a str, 2 version: &'a str,
    3 subgraph_metadata: Vector<'a, SubGraphMetadata<'a>>, 4 author: &'a str, 5 license: &'a str,
    6 associated_files: Vector<'a, AssociatedFile<'a>>,
} }

impl<'a> ModelMetadata<'a> {
    /// Verifies and returns a model's metadata, if it has any. A model whose metadata is damaged
    /// can still run.
    pub fn of(model: &Model<'a>) -> Result<Option<Self>, ModelError> {
        let Some(bytes) = model.metadata_named("TFLITE_METADATA") else { return Ok(None) };
        if bytes.get(4..8) != Some(b"M001") {
            return Err(ModelError::Metadata);
        }
        verify::root(bytes).map(Some).or(Err(ModelError::Metadata))
    }

    /// What is said of the main subgraph's input at this position.
    pub fn input(&self, position: usize) -> Option<TensorMetadata<'a>> {
        self.subgraph_metadata().get(0)?.input_tensor_metadata().get(position)
    }

    /// What is said of the main subgraph's output at this position.
    pub fn output(&self, position: usize) -> Option<TensorMetadata<'a>> {
        self.subgraph_metadata().get(0)?.output_tensor_metadata().get(position)
    }
}

impl<'a> TensorMetadata<'a> {
    /// The model expects `(value - mean) / std`, with one pair for all channels or one for each.
    pub fn normalization(&self) -> Option<NormalizationOptions<'a>> {
        self.process_units().iter().find_map(|unit| unit.options())
    }

    /// The colour space, if the tensor is an image.
    pub fn color_space(&self) -> Option<ColorSpaceType> {
        Some(self.content()?.content_properties::<ImageProperties>()?.color_space())
    }

    /// The files that name the tensor's classes, one for each language.
    pub fn label_files(&self) -> impl Iterator<Item = AssociatedFile<'a>> + use<'a> {
        use AssociatedFileType as Type;
        let files = self.associated_files().iter();
        files.filter(|file| {
            [Type::TENSOR_AXIS_LABELS, Type::TENSOR_VALUE_LABELS].contains(&file.r#type())
        })
    }
}
